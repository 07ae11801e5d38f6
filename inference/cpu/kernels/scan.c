/* The selective scan. Pixels must be taken in turn, but channels need not: a task walks the whole
 * route with one vector of them, whose 16 states stay in registers. Nearly all the time goes into
 * the exponentials. */
#include "inference/cpu/kernels/functions.h"
#include "inference/cpu/kernels/tables.h"

enum {
    LOOK_AHEAD = 6, /* pixels; a route leaps too far for the processor to foresee */
};

/* One vector of channels in one frame. */
typedef struct {
    const Call *call;
    const int *route;
    int length;
    size_t frame, channels, first, count;
    Vector rates[SCAN_STATES]; /* A / ln 2 */
} Strip;

static size_t strips_per_frame(const Node *node)
{
    return divide_up(node->inputs[SCAN_X]->shape.c, LANES);
}

static size_t count_strips(const Node *node)
{
    return node->shape.n * strips_per_frame(node);
}

SPECIALIZED void open_strip(Strip *strip, const Call *call, size_t index)
{
    const Node *node = call->node;
    size_t channels = node->inputs[SCAN_X]->shape.c, first = index % strips_per_frame(node) * LANES;
    *strip = (Strip){call,     call->setup, scan_length(node), index / strips_per_frame(node),
                     channels, first,       channels - first};
    for (int n = 0; n < SCAN_STATES; n++) {
        Vector log_rate = load_some(call->in[SCAN_LOG_RATES] + n * channels + first, strip->count);
        strip->rates[n] = -exponential(log_rate) * (float)M_LOG2E;
    }
}

/* A time beyond the route means its nearer end. */
SPECIALIZED size_t pixel_at(const Strip *strip, int t)
{
    return strip->frame * strip->length + strip->route[clamp_int(t, 0, strip->length - 1)];
}

SPECIALIZED size_t offset_at(const Strip *strip, int t)
{
    return pixel_at(strip, t) * strip->channels + strip->first;
}

SPECIALIZED Vector input_at(const Strip *strip, int input, int t)
{
    return load_some(strip->call->in[input] + offset_at(strip, t), strip->count);
}

typedef struct {
    Vector x, s;
    const float *b, *c;
} Visit;

SPECIALIZED Visit visit(const Strip *strip, int t)
{
    const float *b = strip->call->in[SCAN_BC] + pixel_at(strip, t) * SCAN_COUPLINGS;
    return (Visit){input_at(strip, SCAN_X, t), softplus(input_at(strip, SCAN_STEPS, t)), b,
                   b + SCAN_STATES};
}

SPECIALIZED void prefetch(const Strip *strip, int t)
{
    static const int maps[] = {SCAN_X, SCAN_STEPS, SCAN_DY, ADDEND};
    const float *const *in = strip->call->in;
    UNROLLED
    for (size_t i = 0; i < COUNT_OF(maps); i++) {
        if (in[maps[i]])
            __builtin_prefetch(in[maps[i]] + offset_at(strip, t));
    }
    __builtin_prefetch(in[SCAN_BC] + pixel_at(strip, t) * SCAN_COUPLINGS);
    __builtin_prefetch(in[SCAN_BC] + pixel_at(strip, t) * SCAN_COUPLINGS + SCAN_STATES);
}

/* The floor is far below any rounding, and keeps products clear of the slow subnormal numbers. */
SPECIALIZED Vector decay(const Strip *strip, Visit here, int n)
{
    return power_of_two(maximum(splat(-48), here.s * strip->rates[n]));
}

SPECIALIZED Vector advance(const Strip *strip, Visit here, int n, Vector h)
{
    return decay(strip, here, n) * h + here.s * here.x * here.b[n];
}

static void prepare_forward(Stage *stage)
{
    stage->setup = scan_pixels(stage->node, stage->arena);
}

/* Each pixel's softplus is begun a pixel early, since all else waits for it. */
static void forward_task(void *context, size_t index, int thread)
{
    (void)thread;
    Strip strip;
    open_strip(&strip, context, index);
    Sink sink = sink_of(context, 0);
    Vector h[SCAN_STATES] = {0};
    Visit next = visit(&strip, 0);
    for (int t = 0; t < strip.length; t++) {
        Visit here = next;
        next = visit(&strip, t + 1);
        prefetch(&strip, t + LOOK_AHEAD);
        Vector y[2] = {0};
        UNROLLED
        for (int n = 0; n < SCAN_STATES; n++) {
            h[n] = advance(&strip, here, n, h[n]);
            y[n % 2] += h[n] * here.c[n];
        }
        sink_put(sink, offset_at(&strip, t), y[0] + y[1], strip.count);
    }
}

static void run_forward(Call *call)
{
    call_in_parallel(call, count_strips(call->node), forward_task);
}

/* The way back first walks forwards again, and keeps the strip's history in the thread's scratch.
 * Each strip's share of dB and dC goes to the shared scratch, to be added up afterwards. */

typedef struct {
    Vector h[SCAN_STATES]; /* before the visit */
    Visit visit;
} Moment;

static size_t share_size(const Node *node)
{
    return (size_t)scan_length(node) * SCAN_COUPLINGS;
}

static void prepare_backward(Stage *stage)
{
    prepare_forward(stage);
    stage->shared_scratch = count_strips(stage->node) * share_size(stage->node);
    stage->thread_scratch = (scan_length(stage->node) + 1) * sizeof(Moment) / sizeof(float);
}

/* Stores each term's sum over its lanes. A shuffle halves two terms at once. */
SPECIALIZED void store_sums(float *sums, Vector terms[SCAN_STATES])
{
    UNROLLED
    for (int first = 0; first < SCAN_STATES; first += LANES) {
        Vector *rows = terms + first;
        UNROLLED
        for (int half = LANES / 2; half > 0; half /= 2) {
            UNROLLED
            for (int i = 0; i < half; i++) {
                rows[i] = __builtin_shufflevector(rows[i], rows[i + half], FIRST_HALVES) +
                          __builtin_shufflevector(rows[i], rows[i + half], SECOND_HALVES);
            }
        }
        store(sums + first, rows[0]);
    }
}

SPECIALIZED void retrace(const Strip *strip, Moment *history, float *shares)
{
    memset(history[0].h, 0, sizeof history[0].h);
    Visit next = visit(strip, 0);
    for (int t = 0; t < strip->length; t++) {
        Visit here = history[t].visit = next;
        next = visit(strip, t + 1);
        prefetch(strip, t + LOOK_AHEAD);
        Vector dy = input_at(strip, SCAN_DY, t), of_c[SCAN_STATES];
        UNROLLED
        for (int n = 0; n < SCAN_STATES; n++) {
            history[t + 1].h[n] = advance(strip, here, n, history[t].h[n]);
            of_c[n] = dy * history[t + 1].h[n];
        }
        store_sums(shares + strip->route[t] * SCAN_COUPLINGS + SCAN_STATES, of_c);
    }
}

static float *gradient_row(const Call *call, size_t frame, int row)
{
    return call->out + shape_offset(call->node->shape, (int)frame, 0, row, 0);
}

SPECIALIZED void walk_back(const Strip *strip, const Moment *history, float *shares)
{
    Vector carried[SCAN_STATES] = {0}, of_rates[SCAN_STATES] = {0};
    for (int t = strip->length - 1; t >= 0; t--) {
        Visit here = history[t].visit;
        prefetch(strip, t - LOOK_AHEAD);
        Vector dy = input_at(strip, SCAN_DY, t), fed = {0}, faded = {0}, of_b[SCAN_STATES];
        UNROLLED
        for (int n = 0; n < SCAN_STATES; n++) {
            Vector g = dy * here.c[n] + carried[n];
            carried[n] = g * decay(strip, here, n);
            Vector q = carried[n] * history[t].h[n];
            fed += g * here.b[n];
            faded += q * strip->rates[n];
            of_rates[n] += q * here.s;
            of_b[n] = g * (here.s * here.x);
        }
        store_sums(shares + strip->route[t] * SCAN_COUPLINGS, of_b);
        Vector ds = here.x * fed + faded * (float)M_LN2;
        float *dx = gradient_row(strip->call, strip->frame, strip->route[t]) + strip->first;
        store_some(dx, here.s * fed, strip->count);
        store_some(dx + strip->channels, ds * sigmoid(input_at(strip, SCAN_STEPS, t)),
                   strip->count);
    }
    for (int n = 0; n < SCAN_STATES; n++) {
        float *row = gradient_row(strip->call, strip->frame, strip->length + n);
        store_some(row + strip->first, of_rates[n] * strip->rates[n] * (float)M_LN2, strip->count);
    }
}

static void backward_task(void *context, size_t index, int thread)
{
    const Call *call = context;
    Strip strip;
    open_strip(&strip, call, index);
    Moment *history = (Moment *)call_scratch(call, thread);
    float *shares = call->shared_scratch + index * share_size(call->node);
    retrace(&strip, history, shares);
    walk_back(&strip, history, shares);
}

static void finish_task(void *context, size_t frame, int thread)
{
    (void)thread;
    const Call *call = context;
    const Node *node = call->node;
    size_t channels = node->inputs[SCAN_X]->shape.c, strips = strips_per_frame(node);
    const float *shares = call->shared_scratch + frame * strips * share_size(node);
    for (int pixel = 0; pixel < scan_length(node); pixel++) {
        Sink sums = {gradient_row(call, frame, pixel) + 2 * channels};
        add_up(sums, shares + pixel * SCAN_COUPLINGS, strips, share_size(node),
               (Span){0, SCAN_COUPLINGS});
    }
    for (int row = scan_length(node); row < node->shape.w; row++)
        memset(gradient_row(call, frame, row) + channels, 0,
               (node->shape.c - channels) * sizeof(float));
}

static void run_backward(Call *call)
{
    call_in_parallel(call, count_strips(call->node), backward_task);
    call_in_parallel(call, call->node->shape.n, finish_task);
}

const Kernel AT_LEVEL(scan_kernels)[] = {
    {&scan_op, run_forward, prepare_forward},
    {&scan_gradient_op, run_backward, prepare_backward},
    {0},
};
