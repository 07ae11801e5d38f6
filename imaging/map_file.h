/* Files that hold a number for each pixel. On failure there is nothing to free. */
#pragma once

#include "imaging/format.h"
#include "imaging/image.h"
#include "imaging/mask.h"

/* Another tool's probability map, cut where it is above `threshold` of the file's full scale: for 8
 * bits, 0.5 means above 127. Nothing is stretched. A file of only 0 and 1 is a finished mask. */
bool prediction_read(Bytes file, size_t max_pixels, float threshold, Mask *mask, Error *error);

/* A grey depth map. Whole numbers become shares of their full scale, from 0 to 1; floats stay as
 * they are. 0 means unknown, and replaces whatever is negative or not finite. */
bool depth_read(Bytes file, size_t max_pixels, Map *depth, Error *error);
