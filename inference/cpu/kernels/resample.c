/* Resampling in two steps for each row of the result: blend whole source rows into one, then blend
 * its pixels. The weights come from the op's own definition, tabulated once. */
#include "inference/cpu/kernels/tables.h"

typedef struct {
    const Taps *rows, *columns;
} Tables;

static void prepare_resample(Stage *stage)
{
    Shape from = stage->node->inputs[0]->shape;
    Tables *tables = stage->setup = arena_alloc(stage->arena, sizeof *tables);
    *tables = (Tables){resampling_taps(stage->node, DOWNWARDS, stage->arena),
                       resampling_taps(stage->node, SIDEWAYS, stage->arena)};
    stage->thread_scratch = (size_t)from.w * from.c;
}

/* Blends items of `size` values each. Enlarging takes two taps, and gets a loop of its own. */
SPECIALIZED void blend(Taps taps, const float *items, size_t size, Sink sink, size_t offset)
{
    const float *first = items + taps.first * size;
    if (taps.count == 2) {
        Vector near = splat(taps.weights[0]), far = splat(taps.weights[1]);
        for (size_t i = 0; i < size; i += LANES) {
            size_t count = size - i;
            Vector sum =
                near * load_some(first + i, count) + far * load_some(first + size + i, count);
            sink_put(sink, offset + i, sum, count);
        }
        return;
    }
    for (size_t i = 0; i < size; i += LANES) {
        Vector sum = {0};
        for (int tap = 0; tap < taps.count; tap++)
            sum += taps.weights[tap] * load_some(first + tap * size + i, size - i);
        sink_put(sink, offset + i, sum, size - i);
    }
}

/* With one channel, the lanes go along the taps instead. */
SPECIALIZED float blend_single(Taps taps, const float *values)
{
    Vector sum = {0};
    for (int tap = 0; tap < taps.count; tap += LANES) {
        size_t count = taps.count - tap;
        sum += load_some(taps.weights + tap, count) * load_some(values + taps.first + tap, count);
    }
    return sum_lanes(sum);
}

static void resample_task(void *context, size_t row, int thread)
{
    const Call *call = context;
    const Tables *tables = call->setup;
    Shape from = call->node->inputs[0]->shape, to = call->node->shape;
    float *blended = call_scratch(call, thread);
    const float *frame = call->in[0] + shape_offset(from, row / to.h, 0, 0, 0);
    blend(tables->rows[row % to.h], frame, (size_t)from.w * from.c, (Sink){blended}, 0);

    Sink sink = sink_of(call, row * to.w * to.c);
    for (size_t x = 0; x < (size_t)to.w; x++) {
        if (to.c == 1)
            sink_put_one(sink, x, blend_single(tables->columns[x], blended));
        else
            blend(tables->columns[x], blended, to.c, sink, x * to.c);
    }
}

static void run_resample(Call *call)
{
    call_in_parallel(call, (size_t)call->node->shape.n * call->node->shape.h, resample_task);
}

const Kernel AT_LEVEL(resample_kernels)[] = {
    {&resample_op, run_resample, prepare_resample},
    {0},
};
