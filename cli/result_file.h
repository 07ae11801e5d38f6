/* Tables and reports, which replace only what the same command wrote. */
#pragma once

#include "base/buffer.h"

/* Call it before the work. An existing file must start with `signature`, as every file of that kind
 * does, unless the user asked to overwrite it. A picture's name is always refused. */
bool result_file_check(const char *path, const char *signature, bool overwrite, Error *error);

bool result_file_save(const char *path, const Buffer *contents, Error *error);
