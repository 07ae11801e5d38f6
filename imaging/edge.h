/* The edge of a mask, and how far two edges lie apart. */
#pragma once

#include "imaging/mask.h"

/* The mask's pixels that have background, or the picture's border, `width` pixels away on one of
 * their four sides. */
Mask mask_edge(const Mask *mask, int width);

/* The 95th-percentile Hausdorff distance, in pixels. Each pixel of one edge has a distance to the
 * other edge; this is the larger of the two edges' percentiles. NaN if either mask is empty. */
double mask_hausdorff95(const Mask *a, const Mask *b);

/* The pixel that is farthest from the edge, or the first of several. The mask is not empty. */
Point mask_innermost(const Mask *mask);
