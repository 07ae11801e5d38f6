/* Reductions of [outer, length, inner]. With an inner size of 1 they run along a row and end by
 * folding the lanes together; otherwise they run down columns, a lane for each. */
#include "inference/cpu/kernels/tables.h"

/* Down columns, several vectors at once hide the latency of each step, and read whole lines. */
enum {
    STRIP_VECTORS = 32 / LANES,
    STRIP = STRIP_VECTORS * LANES,
};

/* A task takes several rows, or one strip of one outer index. */
typedef struct {
    Span outer;
    size_t column, width;
} Part;

static size_t part_count(const Reduction *r)
{
    return r->inner == 1 ? divide_up(r->outer, rows_per_task(r->length))
                         : r->outer * divide_up(r->inner, STRIP);
}

static Part part_of(const Reduction *r, size_t index)
{
    if (r->inner == 1)
        return (Part){piece_of(r->outer, rows_per_task(r->length), index)};
    size_t strips = divide_up(r->inner, STRIP), column = index % strips * STRIP;
    return (Part){{index / strips, index / strips + 1}, column, min_size(r->inner - column, STRIP)};
}

/* The vectors of a strip that hold columns. */
#define FOR_STRIP(v, width)                        \
    UNROLLED                                       \
    for (size_t v = 0; (v) < STRIP_VECTORS; (v)++) \
        if ((v)*LANES < (width))

SPECIALIZED Vector load_term(const float *x, const float *factor, size_t offset, size_t count)
{
    Vector term = load_some(x + offset, count);
    return factor ? term * load_some(factor + offset, count) : term;
}

static void sum_rows(const Call *call, Reduction r, Part part)
{
    const float *x = call->in[0], *factor = call->in[1];
    for (size_t row = part.outer.begin; row < part.outer.end; row++) {
        Vector sum = {0};
        for (size_t i = 0; i < r.length; i += LANES)
            sum += load_term(x, factor, row * r.length + i, r.length - i);
        call->out[row] = sum_lanes(sum);
    }
}

static void sum_columns(const Call *call, Reduction r, Part part)
{
    const float *x = call->in[0], *factor = call->in[1];
    size_t first = part.outer.begin * r.length * r.inner + part.column;
    Vector sums[STRIP_VECTORS] = {0};
    for (size_t i = 0; i < r.length; i++) {
        FOR_STRIP (v, part.width)
            sums[v] +=
                load_term(x, factor, first + i * r.inner + v * LANES, part.width - v * LANES);
    }
    float *out = call->out + part.outer.begin * r.inner + part.column;
    FOR_STRIP (v, part.width)
        store_some(out + v * LANES, sums[v], part.width - v * LANES);
}

static void mean_max_rows(const Call *call, Reduction r, Part part)
{
    float share = 1.0f / r.length;
    for (size_t row = part.outer.begin; row < part.outer.end; row++) {
        const float *x = call->in[0] + row * r.length;
        Vector sum = {0}, max = splat(-INFINITY);
        for (size_t i = 0; i < r.length; i += LANES) {
            sum += load_some(x + i, r.length - i);
            max = maximum(max, load_or(x + i, r.length - i, -INFINITY));
        }
        call->out[2 * row] = sum_lanes(sum) * share;
        call->out[2 * row + 1] = max_lanes(max);
    }
}

static void mean_max_columns(const Call *call, Reduction r, Part part)
{
    const float *x = call->in[0] + part.outer.begin * r.length * r.inner + part.column;
    Vector sums[STRIP_VECTORS] = {0}, maxima[STRIP_VECTORS];
    FOR_STRIP (v, STRIP)
        maxima[v] = splat(-INFINITY);
    for (size_t i = 0; i < r.length; i++) {
        FOR_STRIP (v, part.width) {
            Vector value = load_some(x + i * r.inner + v * LANES, part.width - v * LANES);
            sums[v] += value;
            maxima[v] = maximum(maxima[v], value);
        }
    }
    float *out = call->out + 2 * part.outer.begin * r.inner + part.column;
    FOR_STRIP (v, part.width) {
        store_some(out + v * LANES, sums[v] / (float)r.length, part.width - v * LANES);
        store_some(out + r.inner + v * LANES, maxima[v], part.width - v * LANES);
    }
}

/* The gradient takes two passes: the first counts the maxima, which share theirs. */

static void mean_max_gradient_rows(const Call *call, Reduction r, Part part)
{
    float share = 1.0f / r.length;
    Sink sink = sink_of(call, 0);
    for (size_t row = part.outer.begin; row < part.outer.end; row++) {
        const float *x = call->in[0] + row * r.length, *dy = call->in[2] + 2 * row;
        Vector max = splat(call->in[1][2 * row + 1]), ties = {0};
        for (size_t i = 0; i < r.length; i += LANES)
            ties += keep_where(load_or(x + i, r.length - i, NAN) == max, splat(1));

        Vector to_all = splat(dy[0] * share), to_max = splat(dy[1] / sum_lanes(ties));
        for (size_t i = 0; i < r.length; i += LANES) {
            Mask is_max = load_some(x + i, r.length - i) == max;
            sink_put(sink, row * r.length + i, to_all + keep_where(is_max, to_max), r.length - i);
        }
    }
}

static void mean_max_gradient_columns(const Call *call, Reduction r, Part part)
{
    size_t first = part.outer.begin * r.length * r.inner + part.column;
    size_t mean_at = 2 * part.outer.begin * r.inner + part.column, max_at = mean_at + r.inner;
    const float *x = call->in[0] + first, *dy = call->in[2];
    Vector maxima[STRIP_VECTORS] = {0}, ties[STRIP_VECTORS] = {0};
    FOR_STRIP (v, part.width)
        maxima[v] = load_some(call->in[1] + max_at + v * LANES, part.width - v * LANES);
    for (size_t i = 0; i < r.length; i++) {
        FOR_STRIP (v, part.width) {
            Vector value = load_some(x + i * r.inner + v * LANES, part.width - v * LANES);
            ties[v] += keep_where(value == maxima[v], splat(1));
        }
    }

    Vector to_all[STRIP_VECTORS] = {0}, to_max[STRIP_VECTORS] = {0};
    FOR_STRIP (v, part.width) {
        to_all[v] = load_some(dy + mean_at + v * LANES, part.width - v * LANES) / (float)r.length;
        to_max[v] = load_some(dy + max_at + v * LANES, part.width - v * LANES) / ties[v];
    }
    Sink sink = sink_of(call, first);
    for (size_t i = 0; i < r.length; i++) {
        FOR_STRIP (v, part.width) {
            size_t offset = i * r.inner + v * LANES, count = part.width - v * LANES;
            Mask is_max = load_some(x + offset, count) == maxima[v];
            sink_put(sink, offset, to_all[v] + keep_where(is_max, to_max[v]), count);
        }
    }
}

static void reduce_task(void *context, size_t index, int thread)
{
    (void)thread;
    const Call *call = context;
    const Op *op = call->node->op;
    Reduction r = *(const Reduction *)call->node->parameters;
    Part part = part_of(&r, index);
    if (op == &sum_op)
        (r.inner == 1 ? sum_rows : sum_columns)(call, r, part);
    else if (op == &mean_max_op)
        (r.inner == 1 ? mean_max_rows : mean_max_columns)(call, r, part);
    else if (op == &mean_max_gradient_op)
        (r.inner == 1 ? mean_max_gradient_rows : mean_max_gradient_columns)(call, r, part);
}

static void run_reduce(Call *call)
{
    call_in_parallel(call, part_count(call->node->parameters), reduce_task);
}

const Kernel AT_LEVEL(reduce_kernels)[] = {
    {&sum_op, run_reduce},
    {&mean_max_op, run_reduce},
    {&mean_max_gradient_op, run_reduce},
    {0},
};
