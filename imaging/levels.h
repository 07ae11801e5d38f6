/* A mask or probability file reduced to one whole number a pixel, at the file's own depth: its
 * brightest colour, or its alpha where that alone holds the shape. Converting to grey instead would
 * make pure red 76, and so background. */
#pragma once

#include "imaging/mask.h"
#include "imaging/raster.h"

typedef struct {
    Size size;
    uint16_t *values; /* [height, width] */
    int peak;
    int full_scale; /* 255 or 65535 */
    bool lossy;
    bool coloured; /* some pixel is clearly not grey */
    bool from_alpha;
} Levels;

/* Blackens the raster's transparent pixels, unless all of them are. */
Levels levels_create(Raster *raster);
void levels_free(Levels *levels);

/* The pixels from `low` to `high`, both included. */
Mask levels_select(const Levels *levels, int low, int high);
