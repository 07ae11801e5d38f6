/* A file's samples, upright but otherwise as they were stored. Frames, masks and maps each make
 * their own sense of them: converting to 8-bit colour first would turn a 16-bit label 1 into 0. */
#pragma once

#include "imaging/format.h"
#include "imaging/image.h"

enum {
    RGBA = RGB + 1
};

typedef enum {
    SAMPLE_UINT8 = 1, /* each is its size in bytes */
    SAMPLE_UINT16 = 2,
    SAMPLE_FLOAT = 4,
} SampleType;

typedef enum {
    PALETTE_NONE,
    PALETTE_COLOURS,
    PALETTE_BLACK, /* never filled in, so only the indices tell pixels apart */
} Palette;

typedef struct {
    Size size;
    int colours; /* 1 or RGB */
    int bands;   /* any after the colours are alpha, or ignored */
    SampleType type;
    void *samples; /* [height, width, bands] */

    bool lossy; /* its values are only near those that were saved */
    Palette palette;
    Window
        extent; /* where the whole picture lies: after shrinking, its last pixel may be partial */
} Raster;

typedef struct {
    size_t max_pixels;
    int shrink;   /* 2, 4 or 8 divides the sides of a JPEG; other formats ignore it */
    bool indices; /* of a palette, as greys, in place of its colours */
} RasterOptions;

/* On failure there is nothing to free. */
bool raster_read(Bytes file, RasterOptions options, Raster *raster, Error *error);
void raster_free(Raster *raster);

/* For codecs: sets the layout, and makes room for the samples. */
void raster_allocate(Raster *raster, Size size, int bands, SampleType type);

/* Row y of one band. What is negative or not finite becomes 0. */
void raster_band_row(const Raster *raster, int band, int y, float *values);

/* Frees the raster, or takes over its memory. Alpha is dropped. */
Image raster_into_image(Raster *raster);

static inline size_t raster_pixel_size(const Raster *raster)
{
    return (size_t)raster->bands * raster->type;
}

static inline void *raster_row(const Raster *raster, int y)
{
    return (uint8_t *)raster->samples + (size_t)y * raster->size.width * raster_pixel_size(raster);
}
