/* Sums, and the pooling behind a gate. */
#include "inference/cuda/kernels/reducer.h"

typedef struct {
    ReduceKind kind;
    Reducer reducer;
    size_t ties; /* their offset in the scratch */
} Reduce;

static void prepare_reduce(Stage *stage)
{
    const Op *op = stage->node->op;
    const Reduction *r = stage->node->parameters;
    Reduce *reduce = stage->setup = arena_alloc(stage->arena, sizeof *reduce);
    reduce->kind = op == &sum_op ? REDUCE_SUM : op == &mean_max_op ? REDUCE_MEAN_MAX : REDUCE_TIES;
    reduce->reducer = reducer_plan(stage, reduce->kind, r->outer, r->length, r->inner);
    if (reduce->kind == REDUCE_TIES)
        reduce->ties = stage_reserve(stage, r->outer * r->inner * sizeof(float));
}

static void launch_reduce(const Call *call)
{
    const Reduce *reduce = call->setup;
    reducer_launch(&reduce->reducer, call,
                   (Reducing){reduce->kind, call->in[0], call->in[1], .out = call->out});
}

static void launch_mean_max_gradient(const Call *call)
{
    const Reduce *reduce = call->setup;
    const Reduction *r = call->node->parameters;
    View ties = {call->scratch + reduce->ties, TYPE_FLOAT};
    reducer_launch(&reduce->reducer, call,
                   (Reducing){REDUCE_TIES, call->in[0], call->in[1], .out = ties});

    MeanMaxGradientArguments args = {
        .x = call->in[0],
        .pooled = call->in[1],
        .dy = call->in[2],
        .ties = ties,
        .sink = sink_of(call),
        .size = shape_size(call->node->shape),
        .length = r->length,
        .inner = r->inner,
        .width = width_for(r->inner == 1 ? r->length : r->inner),
    };
    LAUNCH(call, mean_max_gradient_kernel, blocks_for(args.size / args.width), args);
}

const Kernel reduce_kernels[] = {
    {&sum_op, launch_reduce, prepare_reduce},
    {&mean_max_op, launch_reduce, prepare_reduce},
    {&mean_max_gradient_op, launch_mean_max_gradient, prepare_reduce},
    {0},
};
