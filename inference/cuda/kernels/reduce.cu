#include "inference/cuda/kernels/norm.cuh"
#include "inference/cuda/kernels/reduce.h"

typedef struct {
    Quad first, second;
} Pair;

/* One thread's place in the work. */
typedef struct {
    int outer, shard, column, member;
    bool active;
} Place;

DEVICE Place find_place(Sweep sweep)
{
    int strips = (sweep.inner / sweep.width + sweep.across - 1) / sweep.across;
    int number = thread_number(), group = number / (sweep.across * sweep.team);
    Place place;
    place.member = number / sweep.across % sweep.team;
    place.column = (group % strips * sweep.across + number % sweep.across) * sweep.width;
    place.shard = group / strips % sweep.shards;
    place.outer = group / strips / sweep.shards;
    place.active = place.outer < sweep.outer && place.column < sweep.inner;
    return place;
}

DEVICE bool first_is_maximum(ReduceKind kind)
{
    return kind == REDUCE_EXTREMES;
}

DEVICE bool second_is_maximum(ReduceKind kind)
{
    return kind == REDUCE_EXTREMES || kind == REDUCE_MEAN_MAX;
}

DEVICE bool takes_factor(ReduceKind kind)
{
    return kind == REDUCE_SUM || kind == REDUCE_NORM_GRADIENT;
}

DEVICE Pair empty_pair(ReduceKind kind)
{
    Pair pair = {splat(first_is_maximum(kind) ? -INFINITY : 0),
                 splat(second_is_maximum(kind) ? -INFINITY : 0)};
    return pair;
}

DEVICE float join(float a, float b, bool is_maximum)
{
    return is_maximum ? fmaxf(a, b) : a + b;
}

DEVICE Pair combine(ReduceKind kind, Pair a, Pair b)
{
    EACH (i) {
        a.first.at[i] = join(a.first.at[i], b.first.at[i], first_is_maximum(kind));
        a.second.at[i] = join(a.second.at[i], b.second.at[i], second_is_maximum(kind));
    }
    return a;
}

/* Summing distances from a typical value keeps the variance of a channel with a large mean. */
DEVICE Quad typical_value(const ReduceArguments *args, int column)
{
    return load(args->what.x, args->terms / 2 * args->sweep.inner + column, args->sweep.width);
}

/* What a column's terms are measured against. */
typedef struct {
    Quad level;
    Channels channels;
} Basis;

DEVICE Basis find_basis(const ReduceArguments *args, Place place)
{
    const Reducing *what = &args->what;
    int inner = args->sweep.inner, width = args->sweep.width;
    Basis basis = {{{0}}};
    if (what->kind == REDUCE_TIES && args->folds)
        basis.level = load(what->other, 2 * place.outer + 1, 1);
    else if (what->kind == REDUCE_TIES)
        basis.level = load(what->other, (2 * place.outer + 1) * inner + place.column, width);
    else if (what->kind == REDUCE_MOMENTS)
        basis.level = typical_value(args, place.column);
    else if (what->kind == REDUCE_NORM_GRADIENT)
        basis.channels = load_channels(what->norm, place.column, width);
    return basis;
}

DEVICE Pair term_of(const Reducing *what, const Basis *basis, Quad x, Quad other)
{
    Pair term = {x, x};
    switch (what->kind) {
    case REDUCE_SUM:
        term.first = multiply(x, other);
        break;
    case REDUCE_MEAN_MAX:
        break;
    case REDUCE_TIES:
        EACH (i)
            term.first.at[i] = x.at[i] == basis->level.at[i] ? 1 : 0;
        break;
    case REDUCE_EXTREMES:
        EACH (i)
            term.first.at[i] = -x.at[i];
        break;
    case REDUCE_MOMENTS:
        EACH (i) {
            term.first.at[i] = x.at[i] - basis->level.at[i];
            term.second.at[i] = term.first.at[i] * term.first.at[i];
        }
        break;
    case REDUCE_NORM_GRADIENT:
        term.second = open_gradient(&basis->channels, x, other);
        term.first = multiply(term.second, standardized(&basis->channels, x));
        break;
    }
    return term;
}

/* A thread takes every step-th row, four at a time. A row holds x and perhaps its other factor, or
 * in a second launch a shard's pair: those are stored as [outer, shards, 2, inner]. */
DEVICE Pair gather(const ReduceArguments *args, Place place)
{
    const Reducing *what = &args->what;
    Sweep sweep = args->sweep;
    bool of_pairs = args->from_pairs.data != NULL;
    View first = of_pairs ? args->from_pairs : what->x, second = of_pairs ? first : what->other;
    bool has_second = of_pairs || (second.data && takes_factor(what->kind));
    int row_size = of_pairs ? 2 * sweep.inner : sweep.inner, step = sweep.shards * sweep.team;

    Basis basis = find_basis(args, place);
    Pair total = empty_pair(what->kind);
    for (int row = place.shard * sweep.team + place.member; row < sweep.length;
         row += QUAD * step) {
        int offsets[QUAD];
        Quad firsts[QUAD], seconds[QUAD];
        EACH (i) {
            int taken = row + i * step < sweep.length ? row + i * step : row;
            offsets[i] = (place.outer * sweep.length + taken) * row_size + place.column;
            seconds[i] = splat(1);
        }
        load_together(first, offsets, sweep.width, firsts);
        EACH (i)
            offsets[i] += row_size - sweep.inner;
        if (has_second)
            load_together(second, offsets, sweep.width, seconds);
        EACH (i) {
            Pair term = {firsts[i], seconds[i]};
            if (!of_pairs)
                term = term_of(what, &basis, firsts[i], seconds[i]);
            if (row + i * step < sweep.length)
                total = combine(what->kind, total, term);
        }
    }
    return total;
}

DEVICE void store_pair(View to, int row, int inner, int column, int width, Pair pair)
{
    store(to, 2 * row * inner + column, width, pair.first);
    store(to, (2 * row + 1) * inner + column, width, pair.second);
}

DEVICE Pair fold_lanes(ReduceKind kind, Pair pair)
{
    Pair total = empty_pair(kind);
    EACH (i) {
        Pair lane = {splat(pair.first.at[i]), splat(pair.second.at[i])};
        total = combine(kind, total, lane);
    }
    return total;
}

DEVICE void finish(const ReduceArguments *args, Place place, Pair pair)
{
    ReduceKind kind = args->what.kind;
    int inner = args->folds ? 1 : args->sweep.inner, width = args->folds ? 1 : args->sweep.width;
    float share = 1.0f / args->terms;
    if (args->folds)
        pair = fold_lanes(kind, pair);

    if (kind == REDUCE_MEAN_MAX) {
        EACH (i)
            pair.first.at[i] *= share;
    } else if (kind == REDUCE_MOMENTS) {
        Quad typical = typical_value(args, place.column);
        EACH (i) {
            float distance = pair.first.at[i] * share;
            pair.first.at[i] = typical.at[i] + distance;
            pair.second.at[i] = relu(pair.second.at[i] * share - distance * distance);
        }
    }
    if (kind == REDUCE_SUM || kind == REDUCE_TIES)
        store(args->what.out, place.outer * inner + place.column, width, pair.first);
    else
        store_pair(args->what.out, place.outer, inner, place.column, width, pair);
}

DEVICE void reduce(ReduceArguments args, ReduceKind kind, Pair pairs[BLOCK])
{
    args.what.kind = kind; /* as it was, but now a constant */
    Sweep sweep = args.sweep;
    Place place = find_place(sweep);
    Pair pair = empty_pair(args.what.kind);
    if (place.active)
        pair = gather(&args, place);

    /* In each round the upper half of a team hands its pairs to the lower, and is done. */
    for (int half = sweep.team / 2; half > 0; half /= 2) {
        if (place.member >= half && place.member < 2 * half)
            pairs[threadIdx.x] = pair;
        __syncthreads();
        if (place.member < half)
            pair = combine(args.what.kind, pair, pairs[threadIdx.x + half * sweep.across]);
    }

    if (!place.active || place.member > 0)
        return;
    if (args.to_pairs.data)
        store_pair(args.to_pairs, place.outer * sweep.shards + place.shard, sweep.inner,
                   place.column, sweep.width, pair);
    else
        finish(&args, place, pair);
}

#define DEFINE_KIND(kind, kernel)   \
    ROOMY_KERNEL(kernel, 3)         \
    {                               \
        SHARED(Pair, pairs, BLOCK); \
        reduce(args, kind, pairs);  \
    }
REDUCE_KINDS(DEFINE_KIND)

/* Every element gets its share of the mean's gradient, and the maxima share the maximum's. */
KERNEL(mean_max_gradient_kernel)
{
    int width = args.width, offset = thread_number() * width;
    if (offset >= args.size)
        return;
    int inner = args.inner, outer = offset / (args.length * inner), column = offset % inner;
    int pooled_width = inner == 1 ? 1 : width, mean_at = 2 * outer * inner + column;

    Quad x = load(args.x, offset, width), max = load(args.pooled, mean_at + inner, pooled_width);
    Quad ties = load(args.ties, outer * inner + column, pooled_width);
    Quad of_max = load(args.dy, mean_at + inner, pooled_width);
    Quad gradient = load(args.dy, mean_at, pooled_width);
    EACH (i) {
        gradient.at[i] /= args.length;
        if (x.at[i] == max.at[i])
            gradient.at[i] += of_max.at[i] / ties.at[i];
    }
    sink_put(args.sink, offset, width, gradient);
}
