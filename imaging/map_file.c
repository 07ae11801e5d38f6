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

static PredictionKind kind_of(const Levels *levels)
{
    if (levels->peak <= 1)
        return levels->peak == 1 && !levels->lossy ? PREDICTION_ZERO_ONE : PREDICTION_PLAIN;
    Mask between = levels_select(levels, 1, levels->peak - 1);
    PredictionKind kind = between.count > 0 ? PREDICTION_GRADED : PREDICTION_PLAIN;
    mask_free(&between);
    return kind;
}

bool prediction_read(Bytes file, PredictionOptions options, Mask *mask, PredictionKind *kind,
                     Error *error)
{
    Raster raster;
    if (!raster_read(file, (RasterOptions){options.max_pixels}, &raster, error))
        return false;
    if (has_negative_floats(&raster)) {
        raster_free(&raster);
        return failure(error, ERROR_INVALID,
                       "the map has negative values: save probabilities, not logits");
    }
    Levels levels = levels_create(&raster);
    raster_free(&raster);
    *kind = options.graded ? PREDICTION_GRADED : kind_of(&levels);

    /* 0 and 255 are a finished mask in a deeper file too. */
    bool finished =
        *kind == PREDICTION_ZERO_ONE || (*kind == PREDICTION_PLAIN && levels.peak == UINT8_MAX);
    int cut = finished ? 0 : (int)(options.threshold * levels.full_scale);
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
