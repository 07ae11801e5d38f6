/* Dense convolution with a window, by oneDNN, whose generated code reads each patch where it lies.
 *
 * A task takes a band of rows. It copies the input under them into scratch memory, padded and in
 * the node's precision, and has oneDNN convolve that. All bands then have one shape, and so one
 * kernel. At stride 1, the input's gradient is the same convolution with the weights turned round.
 */
#include "inference/cpu/kernels/tables.h"
#include "inference/cpu/onednn.h"

enum {
    CHANNEL_BLOCK = 16, /* oneDNN pads channels to this, and then loses to our own product */
    BAND_PIXELS = 512,  /* at most, unless one row is longer */
    MIN_PIXELS = 256,   /* of a frame; with fewer, threads do better to share out the weights */
};

typedef struct {
    Convolution whole, band;
    size_t bands; /* of each frame */
    OneDnnConvolution *convolution;
    float *constant_weights; /* packed */
} Bands;

static Convolution as_forward(const Node *node)
{
    Convolution conv = *node_convolution(node);
    if (node->op == &convolution_op)
        return conv;
    Shape turned = {conv.weights.n, conv.weights.h, conv.weights.c, conv.weights.w};
    return (Convolution){conv.output, turned, conv.input, 1, conv.weights.n - 1 - conv.padding};
}

static Convolution band_of(Convolution whole)
{
    size_t bands = max_size(2, divide_up((size_t)whole.output.h * whole.output.w, BAND_PIXELS));
    int rows = divide_up(whole.output.h, bands);
    Shape input = {1, (rows - 1) * whole.stride + whole.weights.n,
                   whole.input.w + 2 * whole.padding, whole.input.c};
    Shape output = {1, rows, whole.output.w, whole.output.c};
    return (Convolution){input, whole.weights, output, whole.stride};
}

static bool suits_onednn(const Node *node)
{
    const Convolution *conv = node->parameters;
    Convolution band = band_of(as_forward(node));
    return !conv->depthwise && conv->weights.n > 1 && conv->weights.n == conv->weights.h &&
           (node->op == &convolution_op || conv->stride == 1) &&
           conv->input.c % CHANNEL_BLOCK == 0 && conv->output.c % CHANNEL_BLOCK == 0 &&
           node->shape.h * node->shape.w >= MIN_PIXELS && (MULTIPLIES_BF16 || !node->bf16) &&
           onednn_is_tuned_for(&band, node->bf16);
}

static void prepare_bands(Stage *stage)
{
    const Node *node = stage->node, *weights = node->inputs[1];
    Bands *bands = stage->setup = arena_alloc(stage->arena, sizeof *bands);
    bands->whole = as_forward(node);
    bands->band = band_of(bands->whole);
    bands->bands = divide_up(node->shape.h, bands->band.output.h);
    bands->convolution = onednn_create(&bands->band, node->bf16);

    size_t packed_size = onednn_packed_size(bands->convolution);
    if (node->op == &convolution_op && weights->op == &constant_op) {
        bands->constant_weights = arena_alloc(stage->arena, packed_size * sizeof(float));
        onednn_pack(bands->convolution, weights->values, bands->constant_weights);
        stage->packed_weights = true;
    } else {
        stage->shared_scratch = packed_size + shape_size(weights->shape);
    }
    stage->thread_scratch = shape_size(bands->band.input) + shape_size(bands->band.output) +
                            onednn_scratch_size(bands->convolution);
}

static void release_bands(void *setup)
{
    const Bands *bands = setup;
    onednn_free(bands->convolution);
}

/* The taps in reverse, with inputs and outputs swapped. */
static void turn_weights(float *turned, const float *weights, Shape shape)
{
    size_t taps = (size_t)shape.n * shape.h, inputs = shape.w, outputs = shape.c;
    for (size_t tap = 0; tap < taps; tap++) {
        const float *from = weights + (taps - 1 - tap) * inputs * outputs;
        for (size_t o = 0; o < outputs; o++) {
            for (size_t i = 0; i < inputs; i++)
                *turned++ = from[i * outputs + o];
        }
    }
}

static void pack_weights(const Call *call)
{
    const Bands *bands = call->setup;
    const float *weights = call->in[1];
    if (call->node->op != &convolution_op) {
        float *turned = call->shared_scratch + onednn_packed_size(bands->convolution);
        turn_weights(turned, weights, call->node->inputs[1]->shape);
        weights = turned;
    }
    onednn_pack(bands->convolution, weights, call->shared_scratch);
}

static void copy_row(void *to, const float *from, size_t count, bool bf16)
{
    if (!bf16) {
        memcpy(to, from, count * sizeof *from);
        return;
    }
    for (size_t i = 0; i < count; i += LANES)
        store_bf16((uint16_t *)to + i, load(from + i));
}

static void fill_band(const Call *call, char *band, int frame, int first_row)
{
    const Bands *bands = call->setup;
    Convolution whole = bands->whole;
    size_t pixel = whole.input.c * (call->node->bf16 ? sizeof(uint16_t) : sizeof(float));
    size_t margin = whole.padding * pixel, length = bands->band.input.w * pixel;
    for (int i = 0; i < bands->band.input.h; i++, band += length) {
        int row = first_row * whole.stride - whole.padding + i;
        if (row < 0 || row >= whole.input.h) {
            memset(band, 0, length);
            continue;
        }
        memset(band, 0, margin);
        copy_row(band + margin, call->in[0] + shape_offset(whole.input, frame, row, 0, 0),
                 (size_t)whole.input.w * whole.input.c, call->node->bf16);
        memset(band + length - margin, 0, margin);
    }
}

static void band_task(void *context, size_t index, int thread)
{
    const Call *call = context;
    const Bands *bands = call->setup;
    Shape shape = call->node->shape;
    int frame = index / bands->bands;
    Span rows = piece_of(shape.h, bands->band.output.h, index % bands->bands);

    float *input = call_scratch(call, thread), *sums = input + shape_size(bands->band.input);
    const float *weights = bands->constant_weights ? bands->constant_weights : call->shared_scratch;
    fill_band(call, (char *)input, frame, rows.begin);
    onednn_convolve(bands->convolution, input, weights, sums,
                    sums + shape_size(bands->band.output));

    Sink sink = sink_of(call, shape_offset(shape, frame, rows.begin, 0, 0));
    const float *bias = call->in[2];
    size_t channels = shape.c, size = (rows.end - rows.begin) * shape.w * channels;
    for (size_t pixel = 0; pixel < size; pixel += channels) {
        for (size_t c = 0; c < channels; c += LANES)
            sink_put(sink, pixel + c, load(sums + pixel + c) + (bias ? load(bias + c) : splat(0)),
                     LANES);
    }
}

static void run_bands(Call *call)
{
    const Bands *bands = call->setup;
    if (!bands->constant_weights)
        pack_weights(call);
    call_in_parallel(call, call->node->shape.n * bands->bands, band_task);
}

const Kernel AT_LEVEL(banded_kernels)[] = {
    {&convolution_op, run_bands, prepare_bands, suits_onednn, release_bands},
    {&convolution_input_gradient_op, run_bands, prepare_bands, suits_onednn, release_bands},
    {0},
};
