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

/* The tag's first value, of 16 or 32 bits; 0 if it is missing, or the file ends before it. */
unsigned tiff_tag(Bytes file, TiffTag tag);
