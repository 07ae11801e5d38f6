/* Blurs of a square image. Each is symmetric, so the mask still fits afterwards. */
#pragma once

#include "training/draw.h"

/* Gaussian, in two passes, with a deviation of up to `most` pixels. */
void blur_draw_focus(Blur passes[2], float most, Random *random);

/* Movement over up to `most` pixels: a streak, or the double image that two interlaced fields
 * leave in a frame once it has been shrunk. */
Blur blur_draw_motion(float most, Random *random);

void blur_pixels(const Blur *blur, const Pixel *from, Pixel *to, int size);
