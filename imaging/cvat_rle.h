/* CVAT's masks: the lengths of alternating runs along the rows of a box, background first. */
#pragma once

#include "base/error.h"
#include "imaging/mask.h"

/* What lies outside `size` is dropped. On failure there is nothing to free. */
bool cvat_rle_decode(const int64_t *lengths, size_t count, Rect box, Size size, Mask *mask,
                     Error *error);
