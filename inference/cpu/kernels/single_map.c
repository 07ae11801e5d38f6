/* Convolution from a few channels to one map of the same size, as in GPM's spatial gates.
 *
 * A matrix product would use one lane in each vector, so here the lanes run along the pixels. Each
 * channel is copied into a padded plane, which is then treated as one long row: a tap is a fixed
 * offset, and what is computed over the padding is thrown away. */
#include "inference/cpu/kernels/tables.h"

enum {
    MAX_CHANNELS = 4,
    TILE_VECTORS = 8,
    TILE = TILE_VECTORS * LANES,
};

typedef struct {
    Shape input;
    int side, padding; /* of the kernel */
    size_t width;      /* of a padded row */
    size_t length;     /* of the results, as one row of whole tiles */
    size_t size;       /* of a plane: that, and the reach of the taps */
} Planes;

static bool is_single_map(const Node *node)
{
    const Convolution *conv = node->parameters;
    int side = 2 * conv->padding + 1;
    return conv->output.c == 1 && conv->input.c <= MAX_CHANNELS && conv->stride == 1 && side > 1 &&
           conv->weights.n == side && conv->weights.h == side;
}

static void prepare_single_map(Stage *stage)
{
    const Convolution *conv = stage->node->parameters;
    Planes *planes = stage->setup = arena_alloc(stage->arena, sizeof *planes);
    *planes = (Planes){conv->input, conv->weights.n, conv->padding};
    planes->width = conv->input.w + 2 * conv->padding;
    planes->length = round_up(conv->input.h * planes->width, TILE);
    planes->size = round_up(planes->length + planes->side * planes->width, LANES);
    stage->thread_scratch = planes->size + planes->length;
    stage->shared_scratch = conv->input.n * shape_size(conv->weights);
}

/* Copies a map whose values are `spacing` apart to `corner`, in rows of the planes' width. */
static void fill(const Planes *planes, float *restrict corner, const float *restrict map,
                 int spacing)
{
    Shape shape = planes->input;
    for (size_t y = 0; y < (size_t)shape.h; y++) {
        for (size_t x = 0; x < (size_t)shape.w; x++)
            corner[y * planes->width + x] = map[(y * shape.w + x) * spacing];
    }
}

static void fill_padded(const Planes *planes, float *plane, const float *map, int spacing)
{
    fill(planes, plane + planes->padding * (planes->width + 1), map, spacing);
}

/* The reverse of fill(). */
static void drain(const Planes *planes, const float *results, float bias, Sink sink, int spacing)
{
    Shape shape = planes->input;
    for (size_t y = 0; y < (size_t)shape.h; y++) {
        for (size_t x = 0; x < (size_t)shape.w; x++)
            sink_put_one(sink, (y * shape.w + x) * spacing, results[y * planes->width + x] + bias);
    }
}

/* Adds the plane's convolution to the results. From tap to tap the weights are `spacing` apart. */
static void convolve(const Planes *planes, const float *plane, const float *weights, int spacing,
                     float *results)
{
    for (size_t i = 0; i < planes->length; i += TILE) {
        Vector sums[TILE_VECTORS];
        UNROLLED
        for (int v = 0; v < TILE_VECTORS; v++)
            sums[v] = load(results + i + v * LANES);
        for (int ky = 0; ky < planes->side; ky++) {
            const float *row = plane + i + ky * planes->width;
            for (int kx = 0; kx < planes->side; kx++) {
                float weight = weights[(ky * planes->side + kx) * spacing];
                UNROLLED
                for (int v = 0; v < TILE_VECTORS; v++)
                    sums[v] += weight * load(row + kx + v * LANES);
            }
        }
        UNROLLED
        for (int v = 0; v < TILE_VECTORS; v++)
            store(results + i + v * LANES, sums[v]);
    }
}

static float dot(const float *a, const float *b, size_t length)
{
    Vector sums[TILE_VECTORS] = {0}, total = {0};
    for (size_t i = 0; i < length; i += TILE) {
        UNROLLED
        for (int v = 0; v < TILE_VECTORS; v++)
            sums[v] += load(a + i + v * LANES) * load(b + i + v * LANES);
    }
    UNROLLED
    for (int v = 0; v < TILE_VECTORS; v++)
        total += sums[v];
    return sum_lanes(total);
}

/* One frame's task, and its scratch: a plane, then a row of results. Both start as zeros. */
typedef struct {
    const Planes *planes;
    float *plane, *row;
    int channels, taps;
    size_t map_offset; /* of the frame, in a tensor of one channel */
} Frame;

static Frame start_frame(const Call *call, size_t index, int thread)
{
    const Planes *planes = call->setup;
    float *plane = call_scratch(call, thread);
    memset(plane, 0, (planes->size + planes->length) * sizeof *plane);
    return (Frame){planes,
                   plane,
                   plane + planes->size,
                   planes->input.c,
                   planes->side * planes->side,
                   index * planes->input.h * planes->input.w};
}

static void forward_task(void *context, size_t index, int thread)
{
    const Call *call = context;
    Frame frame = start_frame(call, index, thread);
    const float *x = call->in[0] + frame.map_offset * frame.channels;
    for (int c = 0; c < frame.channels; c++) {
        fill_padded(frame.planes, frame.plane, x + c, frame.channels);
        convolve(frame.planes, frame.plane, call->in[1] + c, frame.channels, frame.row);
    }
    float bias = call->in[2] ? call->in[2][0] : 0;
    drain(frame.planes, frame.row, bias, sink_of(call, frame.map_offset), 1);
}

static void run_forward(Call *call)
{
    call_in_parallel(call, call->node->shape.n, forward_task);
}

static void input_gradient_task(void *context, size_t index, int thread)
{
    const Call *call = context;
    Frame frame = start_frame(call, index, thread);
    const float *last_tap = call->in[1] + (frame.taps - 1) * frame.channels;
    fill_padded(frame.planes, frame.plane, call->in[0] + frame.map_offset, 1);
    for (int c = 0; c < frame.channels; c++) {
        memset(frame.row, 0, frame.planes->length * sizeof *frame.row);
        convolve(frame.planes, frame.plane, last_tap + c, -frame.channels, frame.row);
        Sink sink = sink_of(call, frame.map_offset * frame.channels + c);
        drain(frame.planes, frame.row, 0, sink, frame.channels);
    }
}

static void run_input_gradient(Call *call)
{
    call_in_parallel(call, call->node->shape.n, input_gradient_task);
}

static void weight_gradient_task(void *context, size_t index, int thread)
{
    const Call *call = context;
    Frame frame = start_frame(call, index, thread);
    const Planes *planes = frame.planes;
    const float *x = call->in[0] + frame.map_offset * frame.channels;
    float *gradient = call->shared_scratch + index * frame.taps * frame.channels;
    fill(planes, frame.row, call->in[1] + frame.map_offset, 1);
    for (int c = 0; c < frame.channels; c++) {
        fill_padded(planes, frame.plane, x + c, frame.channels);
        for (int tap = 0; tap < frame.taps; tap++) {
            size_t offset = tap / planes->side * planes->width + tap % planes->side;
            gradient[tap * frame.channels + c] =
                dot(frame.plane + offset, frame.row, planes->length);
        }
    }
}

static void run_weight_gradient(Call *call)
{
    size_t frames = call->node->inputs[0]->shape.n, size = shape_size(call->node->shape);
    call_in_parallel(call, frames, weight_gradient_task);
    add_up(sink_of(call, 0), call->shared_scratch, frames, size, (Span){0, size});
}

const Kernel AT_LEVEL(single_map_kernels)[] = {
    {&convolution_op, run_forward, prepare_single_map, is_single_map},
    {&convolution_input_gradient_op, run_input_gradient, prepare_single_map, is_single_map},
    {&convolution_weight_gradient_op, run_weight_gradient, prepare_single_map, is_single_map},
    {0},
};
