/* What a file is, from its first bytes and its header. Names and content types are never trusted.
 *
 * Every reader in this folder fails in the same three ways: ERROR_UNSUPPORTED for what is not one
 * JPEG, PNG, TIFF, WebP or BMP picture, ERROR_INVALID for a damaged one, and ERROR_TOO_LARGE for
 * more than `max_pixels`. Any thread may call any of them; libvips starts on first use. */
#pragma once

#include "base/buffer.h"
#include "imaging/geometry.h"

enum {
    DEFAULT_MAX_PIXELS = 64 * 1000 * 1000,
    MAX_SIDE = 65535, /* JPEG's own limit; it bounds whatever is kept for each row or column */
};

typedef enum {
    FORMAT_JPEG,
    FORMAT_PNG,
    FORMAT_TIFF,
    FORMAT_WEBP,
    FORMAT_BMP,
} ImageFormat;

typedef struct {
    ImageFormat format;
    Size size;     /* upright: after the EXIF orientation */
    size_t memory; /* an upper bound on what reading it as an Image takes at once */
} ImageInfo;

/* Decodes no pixels, so a file that passes may still turn out to be damaged. */
bool image_probe(Bytes file, size_t max_pixels, ImageInfo *info, Error *error);

/* Spares the first file the wait for libvips. */
void imaging_start(void);
