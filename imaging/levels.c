#include "imaging/levels.h"

#include <math.h>
#include <string.h>

#include "base/memory.h"
#include "base/numbers.h"
#include "base/vectorize.h"

enum {
    GREY_TOLERANCE = 4 /* a grey's bands differ by at most 1/4 of the brightest level */
};

typedef struct {
    float low, high;
    bool whole; /* no value has a fraction */
} Range;

static Range find_range(const Raster *raster, int first_band, int band_count, float *row)
{
    Range range = {INFINITY, 0, true};
    for (int y = 0; y < raster->size.height; y++) {
        for (int band = first_band; band < first_band + band_count; band++) {
            raster_band_row(raster, band, y, row);
            for (int x = 0; x < raster->size.width; x++) {
                range.low = min_float(range.low, row[x]);
                range.high = max_float(range.high, row[x]);
                range.whole &= row[x] > UINT16_MAX || row[x] == (int)row[x];
            }
        }
    }
    return range;
}

static bool visible_pixels_are_alike(const Raster *raster, float opaque, float *alpha)
{
    const uint8_t *first = NULL;
    for (int y = 0; y < raster->size.height; y++) {
        raster_band_row(raster, raster->colours, y, alpha);
        const uint8_t *pixel = raster_row(raster, y);
        for (int x = 0; x < raster->size.width; x++, pixel += raster_pixel_size(raster)) {
            if (alpha[x] <= opaque / 2)
                continue;
            if (!first)
                first = pixel;
            if (memcmp(first, pixel, (size_t)raster->colours * raster->type) != 0)
                return false;
        }
    }
    return true;
}

static void blacken_transparent(Raster *raster, float opaque, float *alpha)
{
    for (int y = 0; y < raster->size.height; y++) {
        raster_band_row(raster, raster->colours, y, alpha);
        uint8_t *pixel = raster_row(raster, y);
        for (int x = 0; x < raster->size.width; x++, pixel += raster_pixel_size(raster)) {
            if (alpha[x] <= opaque / 2)
                memset(pixel, 0, (size_t)raster->colours * raster->type);
        }
    }
}

/* Returns whether alpha alone holds the shape. */
static bool resolve_alpha(Raster *raster, float *row)
{
    if (raster->bands == raster->colours)
        return false;
    Range alpha = find_range(raster, raster->colours, 1, row);
    if (alpha.high == 0 || alpha.low > alpha.high / 2)
        return false;
    bool alike = visible_pixels_are_alike(raster, alpha.high, row);
    blacken_transparent(raster, alpha.high, row);
    return alike;
}

/* Floats are labels if they are whole, and otherwise shares of 1 or of a larger scale. */
static float choose_scale(const Raster *raster, int first_band, int band_count, float *row,
                          int *full_scale)
{
    *full_scale = raster->type == SAMPLE_UINT8 ? UINT8_MAX : UINT16_MAX;
    if (raster->type != SAMPLE_FLOAT)
        return 1;
    const float overshoot = 1.5f;
    Range range = find_range(raster, first_band, band_count, row);
    if (!range.whole && range.high <= overshoot)
        return UINT16_MAX;
    if (range.high <= UINT8_MAX)
        *full_scale = UINT8_MAX;
    return 1;
}

/* Widens each pixel's range, from `darkest` to `brightest`, to hold one more band. */
VECTOR_CLONES static void take_band(const float *restrict band, float scale, int width,
                                    uint16_t *restrict darkest, uint16_t *restrict brightest)
{
    for (int x = 0; x < width; x++) {
        float scaled = band[x] * scale + 0.5f;
        uint16_t level = (uint16_t)(int)(scaled < UINT16_MAX ? scaled : UINT16_MAX);
        darkest[x] = level < darkest[x] ? level : darkest[x];
        brightest[x] = level > brightest[x] ? level : brightest[x];
    }
}

VECTOR_CLONES static void measure_row(const uint16_t *darkest, const uint16_t *brightest, int width,
                                      int *peak, int *chroma)
{
    int row_peak = *peak, row_chroma = *chroma;
    for (int x = 0; x < width; x++) {
        row_peak = max_int(row_peak, brightest[x]);
        row_chroma = max_int(row_chroma, brightest[x] - darkest[x]);
    }
    *peak = row_peak;
    *chroma = row_chroma;
}

Levels levels_create(Raster *raster)
{
    int width = raster->size.width;
    float *row = xcalloc(width, sizeof *row);
    uint16_t *darkest = xcalloc(width, sizeof *darkest);
    Levels levels = {
        .size = raster->size,
        .values = xcalloc(size_pixels(raster->size), sizeof *levels.values),
        .lossy = raster->lossy,
        .from_alpha = resolve_alpha(raster, row),
    };
    int first_band = levels.from_alpha ? raster->colours : 0;
    int band_count = levels.from_alpha ? 1 : raster->colours;
    float scale = choose_scale(raster, first_band, band_count, row, &levels.full_scale);

    int chroma = 0;
    for (int y = 0; y < raster->size.height; y++) {
        uint16_t *brightest = levels.values + (size_t)y * width;
        memset(darkest, 0xff, width * sizeof *darkest);
        for (int band = first_band; band < first_band + band_count; band++) {
            raster_band_row(raster, band, y, row);
            take_band(row, scale, width, darkest, brightest);
        }
        measure_row(darkest, brightest, width, &levels.peak, &chroma);
    }
    levels.coloured = chroma * GREY_TOLERANCE > levels.peak;
    free(darkest);
    free(row);
    return levels;
}

void levels_free(Levels *levels)
{
    free(levels->values);
    *levels = (Levels){0};
}

VECTOR_CLONES static void select_row(const uint16_t *restrict values, int width, int low, int high,
                                     uint8_t *restrict selected)
{
    for (int x = 0; x < width; x++)
        selected[x] = (values[x] >= low) & (values[x] <= high);
}

Mask levels_select(const Levels *levels, int low, int high)
{
    Mask mask = {levels->size};
    int width = levels->size.width;
    uint8_t *selected = xmalloc(width);
    for (int y = 0; y < levels->size.height; y++) {
        select_row(levels->values + (size_t)y * width, width, low, high, selected);
        mask_add_row(&mask, y, selected);
    }
    free(selected);
    return mask;
}
