/* Batch normalisation for training: four passes over the activations, all bound by memory.
 *
 * Each first works out a few coefficients per channel, padded to whole vectors. The two that sum
 * over pixels do so in a fixed number of shards, which are then added in double precision. */
#include "inference/cpu/kernels/tables.h"

enum {
    MAX_SHARDS = 32,
    SHARD_ELEMENTS = 16384,
};

/* The rows of the scratch table; two more for each shard follow. */
enum {
    SCALE,
    SHIFT,
    MEAN,
    SLOPE, /* dx = g SCALE + (x - MEAN) SLOPE + OFFSET */
    OFFSET,
    COEFFICIENT_ROWS,
};

typedef struct {
    size_t pixels, channels, shards;
    size_t row; /* the length of a row of the table */
    bool relu;
} Norm;

static void prepare_norm(Stage *stage)
{
    Shape shape = stage->node->inputs[0]->shape;
    const BatchNorm *batch_norm = stage->node->parameters;
    Norm *norm = stage->setup = arena_alloc(stage->arena, sizeof *norm);
    *norm = (Norm){
        .pixels = shape_pixels(shape),
        .channels = shape.c,
        .shards = min_size(divide_up(shape_size(shape), SHARD_ELEMENTS), MAX_SHARDS),
        .row = round_up(shape.c, CACHE_LINE / sizeof(float)),
        .relu = batch_norm && batch_norm->relu,
    };
    stage->shared_scratch = (COEFFICIENT_ROWS + 2 * norm->shards) * norm->row;
}

static float *table_row(const Call *call, size_t row)
{
    const Norm *norm = call->setup;
    return call->shared_scratch + row * norm->row;
}

static void clear_table(const Call *call, size_t shards)
{
    const Norm *norm = call->setup;
    memset(call->shared_scratch, 0, (COEFFICIENT_ROWS + 2 * shards) * norm->row * sizeof(float));
}

static ChannelNorm tabulate_channel(const Call *call, size_t channel)
{
    const Norm *norm = call->setup;
    ChannelNorm by = channel_norm(call->in[1], call->in[2], norm->channels, channel);
    table_row(call, SCALE)[channel] = by.scale;
    table_row(call, SHIFT)[channel] = by.shift;
    table_row(call, MEAN)[channel] = by.mean;
    return by;
}

static double add_shards(const Call *call, int which, size_t channel)
{
    const Norm *norm = call->setup;
    double total = 0;
    for (size_t shard = 0; shard < norm->shards; shard++)
        total += table_row(call, COEFFICIENT_ROWS + 2 * shard + which)[channel];
    return total;
}

/* One vector of channels at one pixel. */
typedef struct {
    const float *const *in;
    size_t offset, count;
    const float *table; /* at the first of these channels */
    size_t row;
    bool relu;
} Place;

SPECIALIZED Vector input_at(Place at, int input)
{
    return load_some(at.in[input] + at.offset, at.count);
}

SPECIALIZED Vector coefficient(Place at, int row)
{
    return load(at.table + row * at.row);
}

SPECIALIZED Vector before_relu(Place at)
{
    return input_at(at, 0) * coefficient(at, SCALE) + coefficient(at, SHIFT);
}

SPECIALIZED Vector centred(Place at)
{
    return input_at(at, 0) - coefficient(at, MEAN);
}

SPECIALIZED Vector open_gradient(Place at)
{
    return at.relu ? keep_where(before_relu(at) > 0, input_at(at, 3)) : input_at(at, 3);
}

SPECIALIZED Vector result(Place at)
{
    return at.relu ? maximum(splat(0), before_relu(at)) : before_relu(at);
}

SPECIALIZED Vector input_gradient(Place at)
{
    return open_gradient(at) * coefficient(at, SCALE) + centred(at) * coefficient(at, SLOPE) +
           coefficient(at, OFFSET);
}

/* Writes `function` of a shard's elements to the result, or else adds it, and its product with the
 * centred x, to the shard's two rows of sums. */
SPECIALIZED void sweep(const Call *call, size_t shard, Vector function(Place), bool summing)
{
    Norm norm = *(const Norm *)call->setup;
    Operands in = {call->in[0], [3] = call->in[3]};
    const float *table = call->shared_scratch;
    float *out = summing ? table_row(call, COEFFICIENT_ROWS + 2 * shard) : call->out;

    Span pixels = share_of(norm.pixels, norm.shards, shard);
    for (size_t pixel = pixels.begin; pixel < pixels.end; pixel++) {
        for (size_t c = 0; c < norm.channels; c += LANES) {
            Place at = {in,       pixel * norm.channels + c, norm.channels - c, table + c, norm.row,
                        norm.relu};
            Vector value = function(at);
            if (summing) {
                Vector product = value * centred(at);
                store(out + c, load(out + c) + value);
                store(out + norm.row + c, load(out + norm.row + c) + product);
            } else {
                store_some(out + at.offset, value, at.count);
            }
        }
    }
}

static void norm_task(void *context, size_t shard, int thread)
{
    (void)thread;
    const Call *call = context;
    const Op *op = call->node->op;
    if (op == &moments_op)
        sweep(call, shard, centred, true);
    else if (op == &batch_norm_op)
        sweep(call, shard, result, false);
    else if (op == &batch_norm_affine_gradient_op)
        sweep(call, shard, open_gradient, true);
    else if (op == &batch_norm_input_gradient_op)
        sweep(call, shard, input_gradient, false);
}

/* Summing distances from a typical value keeps the variance of a channel with a large mean. */
static void run_moments(Call *call)
{
    const Norm *norm = call->setup;
    const float *typical = call->in[0] + norm->pixels / 2 * norm->channels;
    clear_table(call, norm->shards);
    memcpy(table_row(call, MEAN), typical, norm->channels * sizeof *typical);
    call_in_parallel(call, norm->shards, norm_task);
    for (size_t c = 0; c < norm->channels; c++) {
        double distance = add_shards(call, 0, c) / norm->pixels;
        double variance = add_shards(call, 1, c) / norm->pixels - distance * distance;
        call->out[c] = typical[c] + distance;
        call->out[norm->channels + c] = max_float(0, variance);
    }
}

static void run_forward(Call *call)
{
    const Norm *norm = call->setup;
    clear_table(call, 0);
    for (size_t c = 0; c < norm->channels; c++)
        tabulate_channel(call, c);
    call_in_parallel(call, norm->shards, norm_task);
}

static void run_affine_gradient(Call *call)
{
    const Norm *norm = call->setup;
    float *of_scale = call->out, *of_shift = call->out + norm->channels;
    clear_table(call, norm->shards);
    for (size_t c = 0; c < norm->channels; c++)
        of_scale[c] = tabulate_channel(call, c).precision;
    call_in_parallel(call, norm->shards, norm_task);
    for (size_t c = 0; c < norm->channels; c++) {
        of_scale[c] *= add_shards(call, 1, c);
        of_shift[c] = add_shards(call, 0, c);
    }
}

static void run_input_gradient(Call *call)
{
    const Norm *norm = call->setup;
    const BatchNorm *batch_norm = call->node->parameters;
    const float *of_scale = call->in[4], *of_shift = call->in[4] + norm->channels;
    clear_table(call, 0);
    for (size_t c = 0; c < norm->channels; c++) {
        ChannelNorm by = tabulate_channel(call, c);
        if (batch_norm->of_this_batch) {
            table_row(call, SLOPE)[c] = -by.scale * by.precision * of_scale[c] / norm->pixels;
            table_row(call, OFFSET)[c] = -by.scale * of_shift[c] / norm->pixels;
        }
    }
    call_in_parallel(call, norm->shards, norm_task);
}

const Kernel AT_LEVEL(batch_norm_kernels)[] = {
    {&moments_op, run_moments, prepare_norm},
    {&batch_norm_op, run_forward, prepare_norm},
    {&batch_norm_affine_gradient_op, run_affine_gradient, prepare_norm},
    {&batch_norm_input_gradient_op, run_input_gradient, prepare_norm},
    {0},
};
