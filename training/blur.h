/* Blurs of a square image, in place. `spare` is working memory of the same size. Each is symmetric,
 * so the mask still fits afterwards. */
#pragma once

#include "base/random.h"
#include "training/example.h"

/* Gaussian, with a deviation of up to `most` pixels. */
void blur_focus(Pixel *pixels, Pixel *spare, int size, float most, Random *random);

/* Movement over up to `most` pixels: a streak, or the double image that two interlaced fields
 * leave in a frame once it has been shrunk. */
void blur_motion(Pixel *pixels, Pixel *spare, int size, float most, Random *random);
