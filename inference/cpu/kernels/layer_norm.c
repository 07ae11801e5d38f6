/* Layer normalisation and its gradients, a pixel at a time. */
#include "inference/cpu/kernels/tables.h"

enum {
    MAX_SHARDS = 16, /* of the pixels, for the sums over them */
};

typedef struct {
    const float *x;
    size_t channels;
    float mean, precision;
} PixelNorm;

/* The lanes past the last channel are 0. */
SPECIALIZED Vector standardized(PixelNorm norm, size_t c)
{
    return (load_or(norm.x + c, norm.channels - c, norm.mean) - norm.mean) * norm.precision;
}

SPECIALIZED PixelNorm norm_of(const Call *call, size_t pixel)
{
    size_t channels = call->node->shape.c;
    PixelNorm norm = {call->in[0] + pixel * channels, channels, .precision = 1};
    Vector sum = {0}, squares = {0};
    for (size_t c = 0; c < channels; c += LANES)
        sum += load_some(norm.x + c, channels - c);
    norm.mean = sum_lanes(sum) / channels;
    for (size_t c = 0; c < channels; c += LANES)
        squares += standardized(norm, c) * standardized(norm, c);
    norm.precision = 1 / sqrtf(sum_lanes(squares) / channels + layer_norm_epsilon(call->node));
    return norm;
}

static void normalize_pixel(const Call *call, size_t pixel)
{
    PixelNorm norm = norm_of(call, pixel);
    const float *scale = call->in[1], *shift = scale + norm.channels;
    float *y = call->out + pixel * norm.channels;
    for (size_t c = 0; c < norm.channels; c += LANES) {
        size_t count = norm.channels - c;
        Vector scaled = standardized(norm, c) * load_some(scale + c, count);
        store_some(y + c, scaled + load_some(shift + c, count), count);
    }
}

static void differentiate_pixel(const Call *call, size_t pixel)
{
    PixelNorm norm = norm_of(call, pixel);
    size_t channels = norm.channels;
    const float *scale = call->in[1], *dy = call->in[2] + pixel * channels;
    Vector plain = {0}, weighted = {0};
    for (size_t c = 0; c < channels; c += LANES) {
        Vector g = load_some(dy + c, channels - c) * load_some(scale + c, channels - c);
        plain += g;
        weighted += g * standardized(norm, c);
    }
    float mean = sum_lanes(plain) / channels, slope = sum_lanes(weighted) / channels;
    Sink sink = sink_of(call, pixel * channels);
    for (size_t c = 0; c < channels; c += LANES) {
        Vector g = load_some(dy + c, channels - c) * load_some(scale + c, channels - c);
        sink_put(sink, c, (g - mean - slope * standardized(norm, c)) * norm.precision,
                 channels - c);
    }
}

static void pixels_task(void *context, size_t index, int thread)
{
    (void)thread;
    const Call *call = context;
    Shape shape = call->node->shape;
    Span pixels = piece_of(shape_pixels(shape), rows_per_task(shape.c), index);
    for (size_t pixel = pixels.begin; pixel < pixels.end; pixel++) {
        if (call->node->op == &layer_norm_op)
            normalize_pixel(call, pixel);
        else
            differentiate_pixel(call, pixel);
    }
}

static void run_pixels(Call *call)
{
    Shape shape = call->node->shape;
    call_in_parallel(call, divide_up(shape_pixels(shape), rows_per_task(shape.c)), pixels_task);
}

static void prepare_affine_gradient(Stage *stage)
{
    stage->shared_scratch = MAX_SHARDS * shape_size(stage->node->shape);
}

static void shard_task(void *context, size_t shard, int thread)
{
    (void)thread;
    const Call *call = context;
    size_t channels = call->node->shape.c;
    float *of_scale = call->shared_scratch + shard * 2 * channels, *of_shift = of_scale + channels;
    memset(of_scale, 0, 2 * channels * sizeof *of_scale);
    Span pixels = share_of(shape_pixels(call->node->inputs[0]->shape), MAX_SHARDS, shard);
    for (size_t pixel = pixels.begin; pixel < pixels.end; pixel++) {
        PixelNorm norm = norm_of(call, pixel);
        for (size_t c = 0; c < channels; c += LANES) {
            Vector dy = load_some(call->in[2] + pixel * channels + c, channels - c);
            sink_put((Sink){of_scale, of_scale}, c, dy * standardized(norm, c), channels - c);
            sink_put((Sink){of_shift, of_shift}, c, dy, channels - c);
        }
    }
}

static void run_affine_gradient(Call *call)
{
    size_t size = shape_size(call->node->shape);
    call_in_parallel(call, MAX_SHARDS, shard_task);
    add_up(sink_of(call, 0), call->shared_scratch, MAX_SHARDS, size, (Span){0, size});
}

const Kernel AT_LEVEL(layer_norm_kernels)[] = {
    {&layer_norm_op, run_pixels},
    {&layer_norm_input_gradient_op, run_pixels},
    {&layer_norm_affine_gradient_op, run_affine_gradient, prepare_affine_gradient},
    {0},
};
