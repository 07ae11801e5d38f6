/* Files inside JSON. */
#pragma once

#include "base/buffer.h"

/* Appends the text, without quotes or line breaks. */
void base64_encode(Bytes data, Buffer *text);

/* Reads either alphabet, wrapped or not, padded or not, bare or as a data URL. `data` starts empty,
 * and the caller frees it whatever the outcome. */
bool base64_decode(Bytes text, Buffer *data, Error *error);
