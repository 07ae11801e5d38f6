/* The connected parts of a mask. Pixels that touch at a corner are connected. */
#pragma once

#include "imaging/mask.h"

/* Sets labels[i] to the region of run i, and returns the number of regions. They are numbered from
 * 0, in the reading order of their first pixels. */
size_t mask_label_regions(const Mask *mask, uint32_t *labels);
