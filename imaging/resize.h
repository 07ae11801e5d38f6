/* The one resize that training and serving share.
 *
 * Each function fills `target`, whose size and memory the caller has set, with a window of the
 * source. Shrinking averages the area that a target pixel covers; enlarging is half-pixel bilinear
 * interpolation. Beyond the source's edge, its outermost pixels repeat. */
#pragma once

#include "imaging/image.h"
#include "imaging/mask.h"

void image_resize(const Image *source, Window window, Image *target);
void map_resize(const Map *source, Window window, Map *target);

/* For a map with 0 where depth is not known, which it spoils. A target pixel is the mean of the
 * known depths that it covers, if those are most of it. */
void depth_resize(Map *source, Window window, Map *target);

/* The share of each target pixel that is foreground, from 0 to 1. */
void mask_coverage(const Mask *source, Window window, Map *target);
