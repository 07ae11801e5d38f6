/* Mamba's selective scan (Gu and Dao, 2023), along one route through a frame's pixels. Each channel
 * has 16 states, which start at zero and run on across the ends of rows. At pixel t, for state n,
 *
 *     s = softplus(step[t])        A[n] = -exp(log_rate[n])        a[t, n] = exp(s A[n])
 *     h[t, n] = a[t, n] h[t - 1, n] + s x[t] B[t, n]               y[t] = sum of C[t, n] h[t, n]
 *
 * where B and C are shared by the channels. The way back is a scan too, from the last pixel:
 *
 *     g[t, n] = C[t, n] dy[t] + a[t + 1, n] g[t + 1, n]        q[t, n] = g[t, n] a[t, n] h[t - 1,
 * n]
 *
 *     dx = s sum(g B)      ds = x sum(g B) + sum(q A)           over the states
 *     dB = sum(g s x)      dC = sum(dy h)                       over the channels
 *     dA = sum(q s)                                             over the pixels
 *
 * It is one op so that h, 16 times the size of x, is never a tensor. The states are always fp32,
 * since an a close to 1 must carry them over thousands of pixels. */
#include <assert.h>
#include <math.h>

#include "inference/onnx/onnx.h"
#include "inference/ops/ops.h"

static ScanRoute route_of(const Node *node)
{
    return *(const ScanRoute *)node->parameters;
}

static bool goes_by_columns(const Node *node)
{
    return route_of(node) == SCAN_COLUMNS || route_of(node) == SCAN_COLUMNS_BACKWARDS;
}

static bool goes_backwards(const Node *node)
{
    return route_of(node) == SCAN_ROWS_BACKWARDS || route_of(node) == SCAN_COLUMNS_BACKWARDS;
}

static int pixel_at(const Node *node, int t)
{
    Shape shape = node->inputs[SCAN_X]->shape;
    if (goes_backwards(node))
        t = scan_length(node) - 1 - t;
    return goes_by_columns(node) ? t % shape.h * shape.w + t / shape.h : t;
}

int *scan_pixels(const Node *node, Arena *arena)
{
    int *pixels = arena_alloc(arena, scan_length(node) * sizeof *pixels);
    for (int t = 0; t < scan_length(node); t++)
        pixels[t] = pixel_at(node, t);
    return pixels;
}

/* One state of one channel of one frame. */
typedef struct {
    const Node *node;
    const float *const *in;
    int frame, channel, state;
} Track;

typedef struct {
    double x, s, rate, a, b, c, dy;
} Visit;

static Visit visit(Track track, int t)
{
    const float *const *in = track.in;
    size_t channels = track.node->inputs[SCAN_X]->shape.c;
    size_t pixel = (size_t)track.frame * scan_length(track.node) + pixel_at(track.node, t);
    size_t i = pixel * channels + track.channel;
    const float *couplings = in[SCAN_BC] + pixel * SCAN_COUPLINGS + track.state;
    double step = in[SCAN_STEPS][i], s = fmax(step, 0) + log1p(exp(-fabs(step)));
    double rate = -exp((double)in[SCAN_LOG_RATES][track.state * channels + track.channel]);
    return (Visit){
        .x = in[SCAN_X][i],
        .s = s,
        .rate = rate,
        .a = exp(s * rate),
        .b = couplings[0],
        .c = couplings[SCAN_STATES],
        .dy = in[SCAN_DY] ? in[SCAN_DY][i] : 0,
    };
}

static double h_at(Track track, int last)
{
    double h = 0;
    for (int t = 0; t <= last; t++) {
        Visit here = visit(track, t);
        h = here.a * h + here.s * here.x * here.b;
    }
    return h;
}

static int time_of(const Node *node, int pixel)
{
    int t = 0;
    while (pixel_at(node, t) != pixel)
        t++;
    return t;
}

static double forward_reference(const Node *node, Operands in, Shape at)
{
    int t = time_of(node, at.h * node->shape.w + at.w);
    double y = 0;
    for (Track track = {node, in, at.n, at.c}; track.state < SCAN_STATES; track.state++)
        y += visit(track, t).c * h_at(track, t);
    return y;
}

static Node *unpack(Node *packed, Shape corner, const Node *like)
{
    Shape shape = like->shape, row = {packed->shape.n, 1, shape.h * shape.w, shape.c};
    return op_regrid(op_crop(packed, corner, row), shape.h, shape.w);
}

static void forward_gradient(Node *node, Node *dy, Node *dx[])
{
    Node *const *in = node->inputs;
    Node gradient = {.op = &scan_gradient_op,
                     .parameters = node->parameters,
                     .inputs = {in[SCAN_X], in[SCAN_STEPS], in[SCAN_BC], in[SCAN_LOG_RATES], dy}};
    Node *packed = graph_add(node->graph, gradient, sizeof(ScanRoute));
    for (int k = SCAN_X; k <= SCAN_BC; k++)
        dx[k] = unpack(packed, (Shape){.c = k * node->shape.c}, in[k]);
    Node *by_frame = unpack(packed, (Shape){.w = scan_length(node)}, in[SCAN_LOG_RATES]);
    dx[SCAN_LOG_RATES] = op_sum(by_frame, in[SCAN_LOG_RATES]->shape);
}

/* In ONNX the states are [frame, state, channel]. */

enum {
    ITEM_S,
    ITEM_SX,
    ITEM_B,
    ITEM_C,
};

static OnnxValue step_onnx(Onnx *onnx, const Node *node, const OnnxValue items[], OnnxValue *h)
{
    OnnxValue log_rates = onnx_floats(onnx, INTEGERS(SCAN_STATES, node->shape.c),
                                      node->inputs[SCAN_LOG_RATES]->values);
    OnnxValue rates = ONNX(onnx, "Neg", ONNX(onnx, "Exp", log_rates));
    OnnxValue a = ONNX(onnx, "Exp", ONNX(onnx, "Mul", items[ITEM_S], rates));
    OnnxValue kept = ONNX(onnx, "Mul", a, *h);
    *h = ONNX(onnx, "Add", kept, ONNX(onnx, "Mul", items[ITEM_SX], items[ITEM_B]));
    return ONNX(onnx, "MatMul", items[ITEM_C], *h);
}

static OnnxValue turn_onnx(Onnx *onnx, const Node *node, OnnxValue map)
{
    return goes_by_columns(node) ? onnx_transpose(onnx, map, INTEGERS(0, 1, 3, 2)) : map;
}

static OnnxValue sequence_onnx(Onnx *onnx, const Node *node, OnnxValue map, int rows, int columns)
{
    return onnx_reshape(onnx, turn_onnx(onnx, node, map),
                        INTEGERS(0, rows, columns, scan_length(node)));
}

static OnnxValue coupling_onnx(Onnx *onnx, const Node *node, int first)
{
    return onnx_channels(onnx, onnx_input(onnx, node, SCAN_BC), first, SCAN_STATES);
}

static OnnxValue forward_onnx(Onnx *onnx, const Node *node)
{
    Shape shape = node->shape;
    OnnxValue s = ONNX(onnx, "Softplus", onnx_input(onnx, node, SCAN_STEPS));
    OnnxValue sx = ONNX(onnx, "Mul", s, onnx_input(onnx, node, SCAN_X));
    OnnxValue sequences[] = {
        [ITEM_S] = sequence_onnx(onnx, node, s, 1, shape.c),
        [ITEM_SX] = sequence_onnx(onnx, node, sx, 1, shape.c),
        [ITEM_B] = sequence_onnx(onnx, node, coupling_onnx(onnx, node, 0), SCAN_STATES, 1),
        [ITEM_C] =
            sequence_onnx(onnx, node, coupling_onnx(onnx, node, SCAN_STATES), 1, SCAN_STATES),
    };
    OnnxValue start =
        onnx_for_each_frame(onnx, onnx_scalar(onnx, 0), s, INTEGERS(SCAN_STATES, shape.c));
    OnnxLoop loop = {step_onnx, start, sequences, COUNT_OF(sequences), goes_backwards(node)};
    Integers grid = goes_by_columns(node) ? INTEGERS(0, shape.c, shape.w, shape.h)
                                          : INTEGERS(0, shape.c, shape.h, shape.w);
    return turn_onnx(onnx, node, onnx_reshape(onnx, onnx_loop(onnx, node, loop), grid));
}

/* Three for each state: to keep it, to feed it and to read it. */
static double forward_multiply_adds(const Node *node)
{
    return 3.0 * SCAN_STATES * (double)shape_size(node->inputs[SCAN_X]->shape);
}

const Op scan_op = {
    .name = "scan",
    .shape = same_shape,
    .reference = forward_reference,
    .gradient = forward_gradient,
    .onnx = forward_onnx,
    .multiply_adds = forward_multiply_adds,
    .fuses_addend = true,
};

Node *op_scan(Node *x, Node *steps, Node *couplings, Node *log_rates, ScanRoute route)
{
    Shape shape = x->shape;
    assert(shape_equal(steps->shape, shape));
    assert(shape_equal(couplings->shape, (Shape){shape.n, shape.h, shape.w, SCAN_COUPLINGS}));
    assert(shape_equal(log_rates->shape, (Shape){1, 1, SCAN_STATES, shape.c}));
    Node node = {.op = &scan_op, .parameters = &route, .inputs = {x, steps, couplings, log_rates}};
    return graph_add(x->graph, node, sizeof route);
}

/* One scan gives all four gradients, so they share a tensor. A frame has a row for each pixel, of
 * dx, dstep, dB and dC, and then a row for each state, of that frame's dlog_rate and zeros. */

static Shape gradient_shape(const Node *node)
{
    Shape x = node->inputs[SCAN_X]->shape;
    return (Shape){x.n, 1, scan_length(node) + SCAN_STATES, 2 * x.c + SCAN_COUPLINGS};
}

static double g_at(Track track, int first)
{
    double g = 0, a_after = 0;
    for (int t = scan_length(track.node) - 1; t >= first; t--) {
        Visit here = visit(track, t);
        g = here.c * here.dy + a_after * g;
        a_after = here.a;
    }
    return g;
}

static double q_at(Track track, int t)
{
    return g_at(track, t) * visit(track, t).a * h_at(track, t - 1);
}

static double rate_gradient(Track track)
{
    double sum = 0;
    for (int t = 0; t < scan_length(track.node); t++)
        sum += q_at(track, t) * visit(track, t).s;
    return sum * visit(track, 0).rate;
}

static double channel_gradient(Track track, int t, bool of_step)
{
    double sum = 0;
    for (; track.state < SCAN_STATES; track.state++) {
        Visit here = visit(track, t);
        double fed = g_at(track, t) * here.b, softplus_slope = -expm1(-here.s);
        sum +=
            of_step ? (here.x * fed + q_at(track, t) * here.rate) * softplus_slope : here.s * fed;
    }
    return sum;
}

static double coupling_gradient(Track track, int t, bool of_c)
{
    double sum = 0;
    for (; track.channel < track.node->inputs[SCAN_X]->shape.c; track.channel++) {
        Visit here = visit(track, t);
        sum += of_c ? here.dy * h_at(track, t) : g_at(track, t) * here.s * here.x;
    }
    return sum;
}

static double gradient_reference(const Node *node, Operands in, Shape at)
{
    int channels = node->inputs[SCAN_X]->shape.c;
    int state = at.w - scan_length(node), coupling = at.c - 2 * channels;
    if (state >= 0)
        return at.c < channels ? rate_gradient((Track){node, in, at.n, at.c, state}) : 0;
    int t = time_of(node, at.w);
    if (coupling < 0)
        return channel_gradient((Track){node, in, at.n, at.c % channels}, t, at.c >= channels);
    return coupling_gradient((Track){node, in, at.n, 0, coupling % SCAN_STATES}, t,
                             coupling >= SCAN_STATES);
}

static double gradient_multiply_adds(const Node *node)
{
    return 3 * forward_multiply_adds(node);
}

const Op scan_gradient_op = {"scan_gradient", gradient_shape, gradient_reference,
                             .multiply_adds = gradient_multiply_adds};
