/* The geometry of augmentation: one affine map, which the image, mask and depth all follow. */
#pragma once

#include "training/augment.h"

Warp warp_draw(const Augmentation *strengths, const Example *example, Random *random);

/* For an output of this size. */
Sampling warp_sampling(const Warp *warp, const Example *example, int size);

/* Each fills a square, with zeros wherever the example does not reach. */
void warp_pixels(const Warp *warp, const Sampling *sampling, const Example *example, Pixel *pixels,
                 int size);
void warp_depth(const Warp *warp, const Example *example, float *depth, int size);
