/* Standardising an image, stretching a map, and softmax. */
#include "inference/cpu/kernels/softmax.h"
#include "inference/cpu/kernels/tables.h"

/* The three channels and the lanes fall back into step after this many values. */
enum {
    PERIOD = 3 * 16,
    STANDARDIZE_TASK = 128 * PERIOD,
};

typedef struct {
    float scale[PERIOD], shift[PERIOD];
} Pattern;

static void prepare_standardize(Stage *stage)
{
    const Standardization *by = stage->node->parameters;
    Pattern *pattern = stage->setup = arena_alloc(stage->arena, sizeof *pattern);
    for (int i = 0; i < PERIOD; i++) {
        pattern->scale[i] = 1 / (255 * by->deviation[i % 3]);
        pattern->shift[i] = -by->mean[i % 3] / by->deviation[i % 3];
    }
}

SPECIALIZED void standardize(const Pattern *pattern, const uint8_t *restrict bytes,
                             float *restrict out, size_t count)
{
    for (size_t i = 0; i < count; i++)
        out[i] = bytes[i] * pattern->scale[i] + pattern->shift[i];
}

static void standardize_task(void *context, size_t index, int thread)
{
    (void)thread;
    const Call *call = context;
    const uint8_t *bytes = (const uint8_t *)call->in[0];
    Span span = piece_of(shape_size(call->node->shape), STANDARDIZE_TASK, index);
    size_t i = span.begin;
    for (; i + PERIOD <= span.end; i += PERIOD)
        standardize(call->setup, bytes + i, call->out + i, PERIOD);
    standardize(call->setup, bytes + i, call->out + i, span.end - i);
}

static void run_standardize(Call *call)
{
    size_t tasks = divide_up(shape_size(call->node->shape), STANDARDIZE_TASK);
    call_in_parallel(call, tasks, standardize_task);
}

static void stretch_task(void *context, size_t frame, int thread)
{
    (void)thread;
    const Call *call = context;
    size_t size = shape_size(call->node->shape) / call->node->shape.n;
    const float *x = call->in[0] + frame * size;
    float *y = call->out + frame * size;
    float low = -largest(x, size, -1);
    float scale = 1 / (largest(x, size, 1) - low + STRETCH_EPSILON);
    for (size_t i = 0; i < size; i += LANES)
        store_some(y + i, (load_some(x + i, size - i) - low) * scale, size - i);
}

static void run_stretch(Call *call)
{
    call_in_parallel(call, call->node->shape.n, stretch_task);
}

static void softmax_task(void *context, size_t index, int thread)
{
    (void)thread;
    const Call *call = context;
    Shape shape = call->node->shape;
    Span rows = piece_of(shape_pixels(shape), rows_per_task(shape.c), index);
    for (size_t row = rows.begin; row < rows.end; row++)
        softmax_row(call->in[0] + row * shape.c, call->out + row * shape.c, shape.c, 1);
}

static void run_softmax(Call *call)
{
    Shape shape = call->node->shape;
    call_in_parallel(call, divide_up(shape_pixels(shape), rows_per_task(shape.c)), softmax_task);
}

const Kernel AT_LEVEL(scaling_kernels)[] = {
    {&standardize_op, run_standardize, prepare_standardize},
    {&stretch_op, run_stretch},
    {&softmax_op, run_softmax},
    {0},
};
