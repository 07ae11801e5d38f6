/* The colours of other scopes, lamps and video processors. Black stays black throughout, as the
 * border of a real frame does. */
#pragma once

#include "training/augment.h"

/* Leaves out the border and the highlights. */
Palette colour_measure(const Pixel *pixels, size_t count);

/* `own` is the palette of the frame that the pixels come from. Clears the polyp channel. */
void colour_change(Pixel *pixels, size_t count, const Augmentation *strengths, const Palette *own,
                   const Palette *donor, Random *random);

/* With a deviation of up to `most` of white. */
void colour_add_noise(Pixel *pixels, size_t count, float most, Random *random);
