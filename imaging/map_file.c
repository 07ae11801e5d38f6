#include "imaging/map_file.h"

#include <string.h>

#include "base/memory.h"
#include "imaging/levels.h"

static bool has_negative_floats(const Raster *raster)
{
    const float *samples = raster->samples;
    size_t count = raster->type == SAMPLE_FLOAT ? size_pixels(raster->size) * raster->bands : 0;
    for (size_t i = 0; i < count; i++) {
        if (samples[i] < 0)
            return true;
    }
    return false;
}

/* Only 0 and 1, or only 0 and 255 in a deeper file. */
static bool is_finished_mask(const Levels *levels)
{
    if (levels->lossy || (levels->peak != 1 && levels->peak != UINT8_MAX))
        return false;
    Mask between = levels_select(levels, 1, levels->peak - 1);
    bool two_valued = between.count == 0;
    mask_free(&between);
    return two_valued;
}

bool prediction_read(Bytes file, size_t max_pixels, float threshold, Mask *mask, Error *error)
{
    Raster raster;
    if (!raster_read(file, (RasterOptions){max_pixels}, &raster, error))
        return false;
    if (has_negative_floats(&raster)) {
        raster_free(&raster);
        return failure(error, ERROR_INVALID,
                       "the map has negative values: save probabilities, not logits");
    }
    Levels levels = levels_create(&raster);
    raster_free(&raster);
    int cut = is_finished_mask(&levels) ? 0 : (int)(threshold * levels.full_scale);
    *mask = levels_select(&levels, cut + 1, UINT16_MAX);
    levels_free(&levels);
    return true;
}

static bool is_grey(const Raster *raster)
{
    const uint8_t *pixel = raster->samples;
    size_t count = raster->colours == RGB ? size_pixels(raster->size) : 0;
    for (size_t i = 0; i < count; i++, pixel += raster_pixel_size(raster)) {
        if (memcmp(pixel, pixel + raster->type, (size_t)(RGB - 1) * raster->type) != 0)
            return false;
    }
    return true;
}

bool depth_read(Bytes file, size_t max_pixels, Map *depth, Error *error)
{
    Raster raster;
    if (!raster_read(file, (RasterOptions){max_pixels}, &raster, error))
        return false;
    if (!is_grey(&raster)) {
        raster_free(&raster);
        return failure(error, ERROR_INVALID,
                       "the depth map is in colour: save the depths themselves, as 16-bit grey");
    }
    float full_scale = raster.type == SAMPLE_UINT8    ? UINT8_MAX
                       : raster.type == SAMPLE_UINT16 ? UINT16_MAX
                                                      : 1;
    *depth = map_create(raster.size);
    for (int y = 0; y < raster.size.height; y++) {
        float *row = map_row(depth, y);
        raster_band_row(&raster, 0, y, row);
        for (int x = 0; x < raster.size.width; x++)
            row[x] /= full_scale;
    }
    raster_free(&raster);
    return true;
}
