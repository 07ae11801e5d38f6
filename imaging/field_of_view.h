/* Where the endoscope's picture lies in a frame that may also hold black borders, text and a
 * second, smaller picture. */
#pragma once

#include "imaging/image.h"

/* The whole image if nothing else can be told apart. Never empty. */
Rect field_of_view_find(const Image *image);

/* Whether the rectangle is all but one colour, and so shows nothing. */
bool image_is_flat(const Image *image, Rect rect);
