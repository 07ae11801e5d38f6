#include "imaging/raster.h"

#include <float.h>
#include <string.h>

#include "base/memory.h"
#include "base/numbers.h"
#include "base/vectorize.h"
#include "imaging/codec.h"

/* Which of the stored picture's axes run backwards once it is upright, by EXIF orientation. */
static const struct {
    bool x, y;
} reversed[] = {
    [2] = {true, false}, [3] = {true, true}, [4] = {false, true},
    [6] = {false, true}, [7] = {true, true}, [8] = {true, false},
};

static Window upright_extent(const Raster *stored, int orientation)
{
    Window extent = stored->extent;
    if (reversed[orientation].x)
        extent.x = stored->size.width - extent.width;
    if (reversed[orientation].y)
        extent.y = stored->size.height - extent.height;
    if (orientation_transposes(orientation))
        return (Window){extent.y, extent.x, extent.height, extent.width};
    return extent;
}

static void gather_pixels(const uint8_t *from, ptrdiff_t step, size_t size, int count, uint8_t *to)
{
    for (int x = 0; x < count; x++) {
        if (size == RGB) /* a known size needs no call */
            memcpy(to + (size_t)x * RGB, from + x * step, RGB);
        else
            memcpy(to + x * size, from + x * step, size);
    }
}

static void turn_upright(Raster *raster, int orientation)
{
    Size size = raster->size;
    ptrdiff_t pixel = (ptrdiff_t)raster_pixel_size(raster), row = pixel * size.width;
    bool back_x = reversed[orientation].x, back_y = reversed[orientation].y;
    const uint8_t *corner = raster_row(raster, back_y ? size.height - 1 : 0);
    corner += back_x ? row - pixel : 0;
    ptrdiff_t step_x = back_x ? -pixel : pixel, step_y = back_y ? -row : row;

    bool transposed = orientation_transposes(orientation);
    Raster upright = *raster;
    upright.size = transposed ? (Size){size.height, size.width} : size;
    upright.extent = upright_extent(raster, orientation);
    upright.samples = xmalloc(size_pixels(size) * pixel);
    for (int y = 0; y < upright.size.height; y++)
        gather_pixels(corner + y * (transposed ? step_x : step_y), transposed ? step_y : step_x,
                      pixel, upright.size.width, raster_row(&upright, y));
    raster_free(raster);
    *raster = upright;
}

bool raster_read(Bytes file, RasterOptions options, Raster *raster, Error *error)
{
    *raster = (Raster){0};
    ImageFormat format;
    Header header;
    const Codec *codec = codec_open(file, options.max_pixels, &format, &header, error);
    if (!codec)
        return false;
    if (format != FORMAT_JPEG || options.shrink < 1)
        options.shrink = 1;
    if (!codec->read_pixels(file, format, options, raster, error)) {
        raster_free(raster);
        return false;
    }
    raster->extent.width = (float)header.size.width / options.shrink;
    raster->extent.height = (float)header.size.height / options.shrink;
    if (header.orientation > 1)
        turn_upright(raster, header.orientation);
    return true;
}

void raster_allocate(Raster *raster, Size size, int bands, SampleType type)
{
    raster->size = size;
    raster->colours = bands >= RGB ? RGB : 1;
    raster->bands = bands;
    raster->type = type;
    raster->samples = xmalloc(size_pixels(size) * raster_pixel_size(raster));
}

void raster_free(Raster *raster)
{
    free(raster->samples);
    *raster = (Raster){0};
}

static inline void band_row_with(const Raster *raster, size_t bands, int band, int y,
                                 float *restrict values)
{
    size_t width = raster->size.width;
    if (raster->type == SAMPLE_UINT8) {
        const uint8_t *samples = raster_row(raster, y);
        for (size_t x = 0; x < width; x++)
            values[x] = samples[x * bands + band];
    } else if (raster->type == SAMPLE_UINT16) {
        const uint16_t *samples = raster_row(raster, y);
        for (size_t x = 0; x < width; x++)
            values[x] = samples[x * bands + band];
    } else {
        const float *samples = raster_row(raster, y);
        for (size_t x = 0; x < width; x++) {
            float value = samples[x * bands + band];
            values[x] = value > 0 && value <= FLT_MAX ? value : 0;
        }
    }
}

/* The usual band counts are spelt out so that their loops vectorise. */
VECTOR_CLONES void raster_band_row(const Raster *raster, int band, int y, float *values)
{
    if (raster->bands == 1)
        band_row_with(raster, 1, band, y, values);
    else if (raster->bands == RGB)
        band_row_with(raster, RGB, band, y, values);
    else
        band_row_with(raster, raster->bands, band, y, values);
}

static float brightest_colour(const Raster *raster, float *row)
{
    float peak = 0;
    for (int y = 0; y < raster->size.height; y++) {
        for (int band = 0; band < raster->colours; band++) {
            raster_band_row(raster, band, y, row);
#pragma omp simd reduction(max : peak)
            for (int x = 0; x < raster->size.width; x++)
                peak = max_float(peak, row[x]);
        }
    }
    return peak;
}

/* Cameras put 10, 12 or 14 bits into 16-bit files without saying so, and floats may run to 1 or to
 * any of those scales. White is the top of the smallest scale that holds the picture. */
static float white_level(const Raster *raster, float *row)
{
    const float float_overshoot = 2;
    float peak = brightest_colour(raster, row);
    if (raster->type == SAMPLE_FLOAT && peak <= float_overshoot)
        return 1;
    for (int bits = 8; bits <= 16; bits += 2) {
        if (peak < 1 << bits)
            return (1 << bits) - 1;
    }
    return peak;
}

static void scale_to_image(const Raster *raster, Image *image)
{
    float *values = xcalloc(raster->size.width, sizeof *values);
    float scale = UINT8_MAX / white_level(raster, values);
    for (int y = 0; y < raster->size.height; y++) {
        uint8_t *pixels = image_row(image, y);
        for (int band = 0; band < RGB; band++) {
            raster_band_row(raster, band % raster->colours, y, values);
            for (int x = 0; x < raster->size.width; x++)
                pixels[x * RGB + band] = (uint8_t)min_float(values[x] * scale + 0.5f, UINT8_MAX);
        }
    }
    free(values);
}

static inline void copy_with(const uint8_t *restrict from, size_t bands, size_t count,
                             uint8_t *restrict to)
{
    size_t next_colour = bands >= RGB;
    for (size_t i = 0; i < count; i++) {
        for (size_t band = 0; band < RGB; band++)
            to[i * RGB + band] = from[i * bands + band * next_colour];
    }
}

VECTOR_CLONES static void copy_to_image(const Raster *raster, Image *image)
{
    size_t count = size_pixels(raster->size);
    if (raster->bands == 1)
        copy_with(raster->samples, 1, count, image->pixels);
    else if (raster->bands == RGBA)
        copy_with(raster->samples, RGBA, count, image->pixels);
    else
        copy_with(raster->samples, raster->bands, count, image->pixels);
}

Image raster_into_image(Raster *raster)
{
    if (raster->type == SAMPLE_UINT8 && raster->bands == RGB) {
        Image image = {raster->size, raster->samples};
        *raster = (Raster){0};
        return image;
    }
    Image image = image_create(raster->size);
    if (raster->type == SAMPLE_UINT8)
        copy_to_image(raster, &image);
    else
        scale_to_image(raster, &image);
    raster_free(raster);
    return image;
}
