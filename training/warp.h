/* The geometry of augmentation: one affine map, which the image, mask and depth all follow. */
#pragma once

#include "training/augment.h"

typedef struct {
    float x, y;
} Position;

/* Takes a point of the output to the point of the example that it shows. Both are unit squares
 * with the origin in the middle. */
typedef struct {
    Position centre;
    Position across, down; /* what the output's width and height span */
} Warp;

Warp warp_draw(const Augmentation *strengths, const Example *example, Random *random);

/* Each fills a square, with zeros wherever the example does not reach. */
void warp_pixels(const Warp *warp, const Example *example, Pixel *pixels, int size);
void warp_depth(const Warp *warp, const Example *example, float *depth, int size);
