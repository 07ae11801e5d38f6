/* A picture for people: the frame with a mask drawn on it. */
#pragma once

#include "imaging/image.h"
#include "imaging/mask.h"

/* Tints the mask's pixels and draws its edge. The two have one size. */
void overlay_draw(Image *image, const Mask *mask);
