/* The filter is separable. Source rows are blended first, since that pass reads the most and is a
 * plain vector loop; the pass along the blended row then runs once for each target row. */
#include "imaging/resize.h"

#include <string.h>

#include "base/memory.h"
#include "base/numbers.h"
#include "base/vectorize.h"
#include "imaging/filter.h"

typedef struct {
    Filter across, down;
    float *blend;        /* source columns across.start to across.end, with a float to spare */
    size_t blend_length; /* without it */
} Resizer;

static Resizer resizer_create(Size source, Window window, Size target, int channels)
{
    Resizer resizer = {
        .across = filter_create(source.width, window.x, window.width, target.width),
        .down = filter_create(source.height, window.y, window.height, target.height),
    };
    resizer.blend_length = (size_t)(resizer.across.end - resizer.across.start) * channels;
    resizer.blend = xcalloc(resizer.blend_length + 1, sizeof *resizer.blend);
    return resizer;
}

static void resizer_free(Resizer *resizer)
{
    filter_free(&resizer->across);
    filter_free(&resizer->down);
    free(resizer->blend);
}

static void clear_blend(const Resizer *resizer)
{
    memset(resizer->blend, 0, resizer->blend_length * sizeof *resizer->blend);
}

static inline void blend_bytes_with(const uint8_t *restrict rows, size_t stride,
                                    const float *restrict weights, int taps, float *restrict blend,
                                    size_t count)
{
    for (size_t i = 0; i < count; i++) {
        float sum = weights[0] * rows[i];
        for (int tap = 1; tap < taps; tap++)
            sum += weights[tap] * rows[tap * stride + i];
        blend[i] = sum;
    }
}

/* The first three rows, which are usually all, take one pass. */
VECTOR_CLONES static void blend_bytes(const Resizer *resizer, const Image *source, int y)
{
    const uint8_t *rows = image_row(source, resizer->down.first[y]) + resizer->across.start * RGB;
    const float *weights = filter_weights(&resizer->down, y);
    size_t stride = (size_t)source->size.width * RGB, count = resizer->blend_length;
    float *restrict blend = resizer->blend;
    int taps = resizer->down.taps, done = taps >= 3 && weights[2] > 0 ? 3 : min_int(taps, 2);
    if (done == 3)
        blend_bytes_with(rows, stride, weights, 3, blend, count);
    else if (done == 2)
        blend_bytes_with(rows, stride, weights, 2, blend, count);
    else
        blend_bytes_with(rows, stride, weights, 1, blend, count);

    for (int tap = done; tap < taps; tap++) {
        float weight = weights[tap];
        for (size_t i = 0; weight > 0 && i < count; i++)
            blend[i] += weight * rows[tap * stride + i];
    }
}

VECTOR_CLONES static void add_floats(float *restrict sum, const float *restrict row, float weight,
                                     size_t count)
{
    for (size_t i = 0; i < count; i++)
        sum[i] += weight * row[i];
}

VECTOR_CLONES static void round_to_bytes(const float *restrict values, uint8_t *restrict bytes,
                                         size_t count)
{
    for (size_t i = 0; i < count; i++)
        bytes[i] = (uint8_t)(int)(values[i] + 0.5f); // NOLINT(bugprone-incorrect-roundings)
}

/* Red, green, blue, and a lane that spills onto the next pixel. */
typedef float Colour __attribute__((vector_size(4 * sizeof(float)), aligned(sizeof(float))));

static inline void filter_colours_with(const Resizer *resizer, int taps, float *restrict row)
{
    const Filter across = resizer->across;
    const float *blend = resizer->blend;
    for (int x = 0; x < across.count; x++) {
        const float *source = blend + (across.first[x] - across.start) * RGB;
        const float *weights = across.weights + (size_t)x * taps;
        Colour sum = weights[0] * *(const Colour *)source;
        for (int tap = 1; tap < taps; tap++)
            sum += weights[tap] * *(const Colour *)(source + tap * RGB);
        *(Colour *)(row + x * RGB) = sum;
    }
}

/* The usual tap counts are spelt out so that their loops unroll. */
VECTOR_CLONES static void filter_colours(const Resizer *resizer, float *row)
{
    if (resizer->across.taps == 2)
        filter_colours_with(resizer, 2, row);
    else if (resizer->across.taps == 3)
        filter_colours_with(resizer, 3, row);
    else
        filter_colours_with(resizer, resizer->across.taps, row);
}

static inline void filter_values_with(const Resizer *resizer, int taps, float *restrict row)
{
    const Filter *across = &resizer->across;
    for (int x = 0; x < across->count; x++) {
        const float *source = resizer->blend + (across->first[x] - across->start);
        const float *weights = across->weights + (size_t)x * taps;
        float sum = weights[0] * source[0];
        for (int tap = 1; tap < taps; tap++)
            sum += weights[tap] * source[tap];
        row[x] = sum;
    }
}

static void filter_values(const Resizer *resizer, float *row)
{
    if (resizer->across.taps == 2)
        filter_values_with(resizer, 2, row);
    else
        filter_values_with(resizer, resizer->across.taps, row);
}

void image_resize(const Image *source, Window window, Image *target)
{
    Resizer resizer = resizer_create(source->size, window, target->size, RGB);
    size_t row_length = (size_t)target->size.width * RGB;
    float *row = xcalloc(row_length + 1, sizeof *row);
    for (int y = 0; y < target->size.height; y++) {
        blend_bytes(&resizer, source, y);
        filter_colours(&resizer, row);
        round_to_bytes(row, image_row(target, y), row_length);
    }
    free(row);
    resizer_free(&resizer);
}

void map_resize(const Map *source, Window window, Map *target)
{
    Resizer resizer = resizer_create(source->size, window, target->size, 1);
    for (int y = 0; y < target->size.height; y++) {
        clear_blend(&resizer);
        const float *weights = filter_weights(&resizer.down, y);
        for (int tap = 0; tap < resizer.down.taps; tap++) {
            const float *values = map_row(source, resizer.down.first[y] + tap);
            add_floats(resizer.blend, values + resizer.across.start, weights[tap],
                       resizer.blend_length);
        }
        filter_values(&resizer, map_row(target, y));
    }
    resizer_free(&resizer);
}

static void add_run(const Resizer *resizer, Run run, float weight)
{
    int start = max_int(run.start, resizer->across.start) - resizer->across.start;
    int end = min_int(run.end, resizer->across.end) - resizer->across.start;
    for (int x = start; x < end; x++)
        resizer->blend[x] += weight;
}

void mask_coverage(const Mask *source, Window window, Map *target)
{
    Resizer resizer = resizer_create(source->size, window, target->size, 1);
    size_t first_run = 0;
    for (int y = 0; y < target->size.height; y++) {
        int top = resizer.down.first[y], bottom = top + resizer.down.taps;
        while (first_run < source->count && source->runs[first_run].y < top)
            first_run++;

        clear_blend(&resizer);
        const float *weights = filter_weights(&resizer.down, y);
        for (size_t i = first_run; i < source->count && source->runs[i].y < bottom; i++)
            add_run(&resizer, source->runs[i], weights[source->runs[i].y - top]);

        float *row = map_row(target, y);
        filter_values(&resizer, row);
        for (int x = 0; x < target->size.width; x++)
            row[x] = min_float(row[x], 1); /* the weights may add up to a hair more */
    }
    resizer_free(&resizer);
}

void depth_resize(Map *source, Window window, Map *target)
{
    map_resize(source, window, target);
    for (size_t i = 0; i < size_pixels(source->size); i++)
        source->values[i] = source->values[i] > 0;
    Map known = map_create(target->size);
    map_resize(source, window, &known);
    for (size_t i = 0; i < size_pixels(target->size); i++)
        target->values[i] = known.values[i] > 0.5f ? target->values[i] / known.values[i] : 0;
    map_free(&known);
}
