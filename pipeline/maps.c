#include "pipeline/maps.h"

#include <float.h>
#include <string.h>

#include "base/memory.h"
#include "base/numbers.h"
#include "base/vectorize.h"
#include "pipeline/probability.h"

/* Halves round down, so that a level is above 127 just where its probability is above 0.5. */
VECTOR_CLONES static void store_probabilities(const float *restrict values, int count,
                                              uint8_t *restrict levels)
{
    for (int x = 0; x < count; x++)
        levels[x] = (uint8_t)(int)(values[x] * UINT8_MAX + 0.49999f);
}

uint8_t *probability_map(const Enlargement *logits, Size size, Rect view)
{
    uint8_t *levels = xcalloc(size_pixels(size), sizeof *levels);
    float *values = xcalloc(view.width, sizeof *values);
    for (int y = 0; y < view.height; y++) {
        enlargement_read(logits, (Run){y, 0, view.width}, values);
        logits_to_probabilities(values, view.width);
        store_probabilities(values, view.width,
                            levels + (size_t)(view.y + y) * size.width + view.x);
    }
    free(values);
    return levels;
}

void probability_map_clear(uint8_t *levels, Size size, Rect view, const Mask *cleared)
{
    for (size_t i = 0; i < cleared->count; i++) {
        Run run = run_moved(cleared->runs[i], view.x, view.y);
        memset(levels + (size_t)run.y * size.width + run.start, 0, run.end - run.start);
    }
}

VECTOR_CLONES static void keep_larger(float *restrict largest, const float *restrict values,
                                      int count)
{
    for (int x = 0; x < count; x++)
        largest[x] = max_float(values[x], largest[x]);
}

static float find_farthest(const Enlargement *depths, float *values)
{
    int width = depths->size.width;
    float *columns = xcalloc(width, sizeof *columns), farthest = FLT_MIN;
    for (int y = 0; y < depths->size.height; y++) {
        enlargement_read(depths, (Run){y, 0, width}, values);
        keep_larger(columns, values, width);
    }
    for (int x = 0; x < width; x++)
        farthest = max_float(farthest, columns[x]);
    free(columns);
    return farthest;
}

VECTOR_CLONES static void store_depths(float *restrict values, int count, float scale,
                                       uint16_t *restrict levels)
{
    for (int x = 0; x < count; x++)
        values[x] = clamp_float(values[x] * scale + 0.5f, 1, UINT16_MAX);
    for (int x = 0; x < count; x++)
        levels[x] = (uint16_t)(int)values[x];
}

uint16_t *depth_map(const Map *depths, Size size, Rect view)
{
    Enlargement enlarged = enlargement_create(depths, rect_size(view));
    uint16_t *levels = xcalloc(size_pixels(size), sizeof *levels);
    float *values = xcalloc(view.width, sizeof *values);
    float scale = UINT16_MAX / find_farthest(&enlarged, values);
    for (int y = 0; y < view.height; y++) {
        enlargement_read(&enlarged, (Run){y, 0, view.width}, values);
        store_depths(values, view.width, scale,
                     levels + (size_t)(view.y + y) * size.width + view.x);
    }
    free(values);
    enlargement_free(&enlarged);
    return levels;
}
