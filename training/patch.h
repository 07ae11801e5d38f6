/* Patches of other frames, laid over an example. Public data sets have a polyp in every frame, and
 * few small ones. Covering a polyp gives a whole frame of healthy mucosa, and pasting a shrunken
 * one gives a distant polyp. Some patches change nothing, so that a seam is no sign of either. */
#pragma once

#include "training/augment.h"

/* Adds to a draw whose warp is set, for images of this size. The donors have masks. */
void patches_draw(Draw *draw, const Augmentation *strengths, Examples examples, Donors donors,
                  Random random, int size);

/* Lays them over the warped example. `spare` is as large as `pixels`. */
void patches_apply(const Draw *draw, Examples examples, Pixel *pixels, Pixel *spare, int size);

/* About the pixel that the warp and the patches leave at a point of the output. */
Pixel draw_probe(const Draw *draw, Examples examples, Position at);

/* The smallest circle about their bounding box's middle that holds all of its polyps. */
Circle example_polyp_circle(const Example *example);
