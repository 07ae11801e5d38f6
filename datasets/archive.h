/* Unpacking an archive that somebody sent: a zip, or a tar that may be compressed. */
#pragma once

#include <stdatomic.h>

#include "datasets/problems.h"

typedef struct {
    size_t max_bytes;   /* of all files, once unpacked */
    size_t max_entries; /* files and folders */
    const atomic_bool *stop;
} UnpackLimits;

/* Makes the folder, and in it only plain files and folders, with names in UTF-8. Any other entry is
 * a problem, and is passed over. No error but ERROR_INVALID quotes a name. The caller removes the
 * folder after a failure. */
bool archive_unpack(const char *path, const char *folder, UnpackLimits limits, size_t *bytes,
                    Problems *problems, Error *error);
