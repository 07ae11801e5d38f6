/* Label Studio's brush regions: the RGBA canvas of the whole frame, packed by @thi.ng/rle-pack. */
#pragma once

#include "base/buffer.h"
#include "imaging/mask.h"

/* Takes the pixels whose alpha is above half of the highest, since edges are soft and colours mean
 * nothing. On failure there is nothing to free. */
bool brush_rle_decode(Bytes rle, Size size, Mask *mask, Error *error);
