/* Depthwise convolution, a vector of channels at a time.
 *
 * Those channels of one frame are first copied into a small plane with zeros around it. That
 * removes every border case, which is most of an 8x8 map, and the cache conflicts of walking a wide
 * tensor pixel by pixel. The input's gradient is the same convolution with the kernel flipped, over
 * a plane in which y's gradient is spread out by the stride. */
#include "inference/cpu/kernels/tables.h"

enum {
    TILE = 8 /* pixels of a row that are summed at once */
};

typedef struct {
    Shape from, to;      /* the tensor that fills the plane, and the one that windows make of it */
    int height, width;   /* of the plane */
    int top, left, step; /* where the first pixel lies in it, and how far apart they are */
    int stride;
    bool flipped;
} Plane;

static bool is_depthwise(const Node *node)
{
    return node_convolution(node)->depthwise;
}

static size_t plane_size(const Plane *plane)
{
    return (size_t)plane->height * plane->width;
}

static void prepare_depthwise(Stage *stage)
{
    const Convolution *conv = stage->node->parameters;
    int rows = conv->weights.n, columns = conv->weights.h;
    Plane *plane = stage->setup = arena_alloc(stage->arena, sizeof *plane);
    if (stage->node->op == &convolution_input_gradient_op) {
        *plane = (Plane){conv->output,
                         conv->input,
                         .top = rows - 1 - conv->padding,
                         .left = columns - 1 - conv->padding,
                         conv->stride,
                         1,
                         true};
    } else {
        *plane = (Plane){conv->input, conv->output, .top = conv->padding, .left = conv->padding,
                         1,           conv->stride};
    }
    int tiled_width = round_up(plane->to.w, TILE);
    plane->height = max_int((plane->to.h - 1) * plane->stride + rows,
                            plane->top + (plane->from.h - 1) * plane->step + 1);
    plane->width = max_int((tiled_width - 1) * plane->stride + columns,
                           plane->left + (plane->from.w - 1) * plane->step + 1);
    /* After the plane come a vector for each tap and, for the weights' gradient, y's. */
    size_t vectors = plane_size(plane) + (size_t)rows * columns + (size_t)plane->to.h * tiled_width;
    stage->thread_scratch = vectors * LANES;
}

static void fill_plane(const Plane *plane, Vector *cells, const float *tensor, int frame,
                       int channel)
{
    Shape from = plane->from;
    int step = plane->step;
    for (int y = 0; y < from.h; y++) {
        const float *pixels = tensor + shape_offset(from, frame, y, 0, channel);
        Vector *row = cells + (size_t)(plane->top + y * step) * plane->width + plane->left;
        for (int x = 0; x < from.w; x++)
            row[x * step] = load_some(pixels + (size_t)x * from.c, from.c - channel);
    }
}

SPECIALIZED void convolve_plane(const Call *call, const Vector *cells, const Vector *taps,
                                int frame, int channel, int stride)
{
    Plane plane = *(const Plane *)call->setup;
    Shape kernel = ((const Convolution *)call->node->parameters)->weights, to = plane.to;
    size_t count = to.c - channel;
    Vector bias = call->in[2] ? load_some(call->in[2] + channel, count) : splat(0);
    Sink sink = sink_of(call, shape_offset(to, frame, 0, 0, channel));

    for (int y = 0; y < to.h; y++) {
        for (int x = 0; x < to.w; x += TILE) {
            Vector sums[TILE];
            UNROLLED
            for (int i = 0; i < TILE; i++)
                sums[i] = bias;
            for (int ky = 0; ky < kernel.n; ky++) {
                const Vector *row = cells + (size_t)(y * stride + ky) * plane.width + x * stride;
                for (int kx = 0; kx < kernel.h; kx++) {
                    UNROLLED
                    for (int i = 0; i < TILE; i++)
                        sums[i] += taps[ky * kernel.h + kx] * row[kx + i * stride];
                }
            }
            UNROLLED
            for (int i = 0; i < TILE; i++) {
                if (x + i < to.w)
                    sink_put(sink, shape_offset(to, 0, y, x + i, 0), sums[i], count);
            }
        }
    }
}

static void convolve_task(void *context, size_t index, int thread)
{
    const Call *call = context;
    const Plane *plane = call->setup;
    Shape kernel = ((const Convolution *)call->node->parameters)->weights;
    int vectors = divide_up(kernel.c, LANES), tap_count = kernel.n * kernel.h;
    int frame = index / vectors, channel = index % vectors * LANES;

    Vector *cells = (Vector *)call_scratch(call, thread), *taps = cells + plane_size(plane);
    memset(cells, 0, plane_size(plane) * sizeof *cells);
    fill_plane(plane, cells, call->in[0], frame, channel);
    for (int i = 0; i < tap_count; i++) {
        const float *weights = call->in[1] + (size_t)i * kernel.c + channel;
        taps[plane->flipped ? tap_count - 1 - i : i] = load_some(weights, kernel.c - channel);
    }
    if (plane->stride == 1)
        convolve_plane(call, cells, taps, frame, channel, 1);
    else
        convolve_plane(call, cells, taps, frame, channel, plane->stride);
}

static void run_convolve(Call *call)
{
    Shape shape = call->node->shape;
    call_in_parallel(call, shape.n * divide_up(shape.c, LANES), convolve_task);
}

/* The gradient of the tap whose first input is `corner`. */
SPECIALIZED Vector correlate(const Plane *plane, const Vector *corner, const Vector *dy,
                             int dy_width, int stride)
{
    Vector sums[TILE] = {0}, total = {0};
    for (int y = 0; y < plane->to.h; y++) {
        const Vector *row = corner + (size_t)y * stride * plane->width;
        for (int x = 0; x < dy_width; x += TILE) {
            UNROLLED
            for (int i = 0; i < TILE; i++)
                sums[i] += dy[y * dy_width + x + i] * row[(x + i) * stride];
        }
    }
    UNROLLED
    for (int i = 0; i < TILE; i++)
        total += sums[i];
    return total;
}

static void weight_gradient_task(void *context, size_t index, int thread)
{
    const Call *call = context;
    const Plane *plane = call->setup;
    Shape kernel = call->node->shape;
    int channel = index * LANES, tap_count = kernel.n * kernel.h;
    Plane of_dy = {plane->to, .height = plane->to.h, .width = round_up(plane->to.w, TILE),
                   .step = 1};

    Vector *cells = (Vector *)call_scratch(call, thread), *taps = cells + plane_size(plane);
    Vector *dy = taps + tap_count;
    memset(cells, 0, (plane_size(plane) + tap_count + plane_size(&of_dy)) * sizeof *cells);
    for (int frame = 0; frame < plane->from.n; frame++) {
        fill_plane(plane, cells, call->in[0], frame, channel);
        fill_plane(&of_dy, dy, call->in[1], frame, channel);
        for (int ky = 0; ky < kernel.n; ky++) {
            for (int kx = 0; kx < kernel.h; kx++) {
                const Vector *corner = cells + ky * plane->width + kx;
                taps[ky * kernel.h + kx] +=
                    plane->stride == 1 ? correlate(plane, corner, dy, of_dy.width, 1)
                                       : correlate(plane, corner, dy, of_dy.width, plane->stride);
            }
        }
    }
    for (int i = 0; i < tap_count; i++)
        store_some(call->out + (size_t)i * kernel.c + channel, taps[i], kernel.c - channel);
}

static void run_weight_gradient(Call *call)
{
    call_in_parallel(call, divide_up(call->node->shape.c, LANES), weight_gradient_task);
}

const Kernel AT_LEVEL(depthwise_kernels)[] = {
    {&convolution_op, run_convolve, prepare_depthwise, is_depthwise},
    {&convolution_input_gradient_op, run_convolve, prepare_depthwise, is_depthwise},
    {&convolution_weight_gradient_op, run_weight_gradient, prepare_depthwise, is_depthwise},
    {0},
};
