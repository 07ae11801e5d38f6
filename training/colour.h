/* The colours of other scopes, lamps and video processors. Black stays black throughout, as the
 * border of a real frame does. */
#pragma once

#include "training/augment.h"

/* Leaves out the border and the highlights. */
Palette colour_measure(const Pixel *pixels, size_t count);

/* `own` is the palette of the frame that is to be changed. */
Colouring colour_draw(const Augmentation *strengths, const Palette *own, const Palette *donor,
                      Random *random);

/* With a deviation of up to `most` of white. It takes the rest of the stream. */
Noise colour_draw_noise(float most, Random *random);

/* Both clear the polyp channel. */
void colour_change(const Colouring *colouring, Pixel *pixels, size_t count);
void colour_add_noise(Noise noise, Pixel *pixels, size_t count);
