/* A result's mask and maps as PNG files. */
#pragma once

#include "pipeline/segmenter.h"

/* Appends the file of one map that was wanted or, for 0, of the mask. */
void segmentation_to_png(const Segmentation *result, Wanted map, Buffer *png);
