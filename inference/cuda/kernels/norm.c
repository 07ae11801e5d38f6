#include "inference/cuda/kernels/reducer.h"

static Norm norm_of(const Call *call)
{
    const BatchNorm *batch_norm = call->node->parameters;
    return (Norm){call->in[1], call->in[2], call->node->shape.c, BATCH_NORM_EPSILON,
                  batch_norm && batch_norm->relu};
}

static ReduceKind kind_of(const Node *node)
{
    return node->op == &moments_op ? REDUCE_MOMENTS : REDUCE_NORM_GRADIENT;
}

static void prepare_sums(Stage *stage)
{
    Shape shape = stage->node->inputs[0]->shape;
    Reducer *reducer = stage->setup = arena_alloc(stage->arena, sizeof *reducer);
    *reducer = reducer_plan(stage, kind_of(stage->node), 1, shape_pixels(shape), shape.c);
}

static void launch_sums(const Call *call)
{
    Reducing what = {kind_of(call->node), call->in[0], call->in[3], norm_of(call), call->out};
    reducer_launch(call->setup, call, what);
}

static void launch_pass(const Call *call)
{
    const BatchNorm *batch_norm = call->node->parameters;
    Shape shape = call->node->shape;
    NormArguments args = {
        .norm = norm_of(call),
        .x = call->in[0],
        .out = call->out,
        .size = shape_size(shape),
        .width = width_for(shape.c),
        .dy = call->in[3],
        .affine_gradient = call->in[4],
        .pixel_share = batch_norm->of_this_batch ? 1.0f / shape_pixels(shape) : 0,
    };
    size_t blocks = blocks_for(args.size / args.width);
    if (call->node->op == &batch_norm_op)
        LAUNCH(call, norm_kernel, blocks, args);
    else
        LAUNCH(call, norm_gradient_kernel, blocks, args);
}

const Kernel norm_kernels[] = {
    {&moments_op, launch_sums, prepare_sums},
    {&batch_norm_op, launch_pass},
    {&batch_norm_affine_gradient_op, launch_sums, prepare_sums},
    {&batch_norm_input_gradient_op, launch_pass},
    {0},
};
