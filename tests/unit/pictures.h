/* Seeded masks and pictures, and files of them that libvips wrote. */
#pragma once

#include <vips/vips.h>

#include "base/buffer.h"
#include "base/random.h"
#include "imaging/image.h"
#include "imaging/mask.h"

/* From 1x1 to `longest` a side. */
Size random_size(Random *random, int longest);

/* Empty, full, noisy or of a few discs. One byte a pixel, 0 or 255, to be freed. */
uint8_t *random_mask_pixels(Random *random, Size size);

/* From and to one byte a pixel. Any byte but 0 is foreground, which is written as 255. */
Mask mask_from_pixels(const uint8_t *pixels, Size size);
void mask_to_pixels(const Mask *mask, uint8_t *pixels);

Mask disc_mask(Size size, Point centre, int radius);
void assert_masks_equal(const Mask *a, const Mask *b);

/* Smooth, lit and reddish, with no symmetry. */
Image tissue_image(Size size);

/* The mean difference of the bytes. The sizes must agree. */
double image_distance(const Image *a, const Image *b);

/* A copy of the samples, with the colour space that their layout suggests. */
VipsImage *picture_of_samples(const void *samples, Size size, int bands, VipsBandFormat type);
VipsImage *picture_of_image(const Image *image);

/* Releases the picture. `format` is a suffix with libvips' options, such as ".jpg[Q=90]". */
Buffer picture_save(VipsImage *picture, const char *format);

/* The samples of a PNG or JPEG file as libvips alone reads them, to be freed. */
void *picture_load(Bytes file, size_t *size);
