/* A column is shared by a team of threads within one block. Where that leaves each with a long walk
 * and the card half empty, the length is also cut into shards, which a second launch combines. The
 * plan follows from the shapes alone, so every card adds in the same order. */
#include "inference/cuda/kernels/reducer.h"

#include "base/numbers.h"

enum {
    MAX_ACROSS = 8,    /* quads: one line of fp32 */
    THREAD_TERMS = 4,  /* what a thread should have to add, at least */
    SHARDED_TERMS = 8, /* and in a shard, which must pay for the second launch */
    MAX_SHARDS = 1024,
};

static int power_of_two_for(size_t count, int limit)
{
    int power = 1;
    while (power < limit && (size_t)power < count)
        power *= 2;
    return power;
}

static size_t count_threads(Sweep sweep)
{
    size_t columns = round_up(sweep.inner / sweep.width, sweep.across);
    return (size_t)sweep.outer * sweep.shards * columns * sweep.team;
}

static Sweep plan_sweep(size_t outer, size_t length, size_t inner)
{
    Sweep sweep = {outer, length, inner, width_for(inner), .shards = 1};
    sweep.across = power_of_two_for(inner / sweep.width, MAX_ACROSS);
    sweep.team = power_of_two_for(length / THREAD_TERMS, BLOCK / sweep.across);
    return sweep;
}

Reducer reducer_plan(Stage *stage, ReduceKind kind, size_t outer, size_t length, size_t inner)
{
    bool by_channel = kind == REDUCE_MOMENTS || kind == REDUCE_NORM_GRADIENT;
    Reducer reducer = {.terms = length, .folds = inner == 1 && length % QUAD == 0 && !by_channel};
    Sweep sweep =
        reducer.folds ? plan_sweep(outer, length / QUAD, QUAD) : plan_sweep(outer, length, inner);

    size_t shards = min_size(sweep.length / (sweep.team * SHARDED_TERMS),
                             min_size(FULL_CARD / count_threads(sweep), MAX_SHARDS));
    if (shards > 1) {
        sweep.shards = shards;
        reducer.second = plan_sweep(outer, shards, sweep.inner);
        reducer.pairs = stage_reserve(stage, outer * shards * 2 * sweep.inner * sizeof(float));
    }
    reducer.first = sweep;
    return reducer;
}

#define LIST_KIND(kind, kernel) [kind] = &(kernel),
static const void *const kernels[] = {REDUCE_KINDS(LIST_KIND)};

static void launch_sweep(const Call *call, ReduceArguments args)
{
    call_launch(call, kernels[args.what.kind], blocks_for(count_threads(args.sweep)), &args);
}

void reducer_launch(const Reducer *reducer, const Call *call, Reducing what)
{
    ReduceArguments args = {what, reducer->first, reducer->terms, reducer->folds};
    if (reducer->first.shards > 1) {
        View pairs = {call->scratch + reducer->pairs, TYPE_FLOAT};
        args.to_pairs = pairs;
        launch_sweep(call, args);
        args = (ReduceArguments){what, reducer->second, reducer->terms, reducer->folds, pairs};
    }
    launch_sweep(call, args);
}
