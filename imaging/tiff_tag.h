/* One tag of a TIFF's first page, or of an EXIF block. */
#pragma once

#include "base/buffer.h"

typedef enum {
    TIFF_BITS_PER_SAMPLE = 258,
    TIFF_COMPRESSION = 259,
    TIFF_PHOTOMETRIC = 262,
    TIFF_ORIENTATION = 274,
} TiffTag;

enum {
    TIFF_COMPRESSION_JPEG = 7,
    TIFF_PHOTOMETRIC_YCBCR = 6,
};

/* The first of the tag's 16-bit or 32-bit values; 0 if the tag is missing, or the file ends before it. */
unsigned tiff_tag(Bytes file, TiffTag tag);
