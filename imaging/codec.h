/* The readers of file formats, behind image_probe() and raster_read(). */
#pragma once

#include "imaging/raster.h"

/* A picture as it is stored. */
typedef struct {
    Size size;
    int orientation;   /* EXIF's, from 1 to 8 */
    size_t pixel_size; /* in bytes, once decoded */
} Header;

typedef struct {
    bool (*read_header)(Bytes file, ImageFormat format, Header *header, Error *error);

    /* Called once the header has passed. Does not turn the picture upright. The caller frees the
     * raster, which starts zeroed, whatever the outcome. */
    bool (*read_pixels)(Bytes file, ImageFormat format, RasterOptions options, Raster *raster,
                        Error *error);
} Codec;

extern const Codec bmp_codec, jpeg_codec, png_codec, libvips_codec;

/* The halves of libvips_codec, for the codecs that take only some of its work. */
bool libvips_read_header(Bytes file, ImageFormat format, Header *header, Error *error);
bool libvips_read_pixels(Bytes file, ImageFormat format, RasterOptions options, Raster *raster,
                         Error *error);

/* Finds the format, reads the header, and checks the limits. */
const Codec *codec_open(Bytes file, size_t max_pixels, ImageFormat *format, Header *header,
                        Error *error);

/* For `return codec_damaged(...)`. */
bool codec_damaged(ImageFormat format, Error *error);

static inline Palette palette_kind(Bytes entries)
{
    for (size_t i = 0; i < entries.size; i++) {
        if (entries.data[i] != 0)
            return PALETTE_COLOURS;
    }
    return entries.data ? PALETTE_BLACK : PALETTE_NONE;
}

/* Orientations 5 to 8 exchange rows and columns. */
static inline bool orientation_transposes(int orientation)
{
    return orientation >= 5;
}
