#include "inference/cuda/kernels/scaling.h"

#include "inference/cuda/kernels/reducer.h"

static void launch_standardize(const Call *call)
{
    const Standardization *by = call->node->parameters;
    size_t size = shape_size(call->node->shape);
    StandardizeArguments args = {call->in[0].data, call->out, .size = size, width_for(size)};
    for (int c = 0; c < 3; c++) {
        args.scale[c] = 1 / (255 * by->deviation[c]);
        args.shift[c] = -by->mean[c] / by->deviation[c];
    }
    LAUNCH(call, standardize_kernel, blocks_for(size / args.width), args);
}

typedef struct {
    Reducer reducer;
    size_t extremes; /* their offset in the scratch */
} Stretch;

static void prepare_stretch(Stage *stage)
{
    Shape shape = stage->node->shape;
    Stretch *stretch = stage->setup = arena_alloc(stage->arena, sizeof *stretch);
    stretch->reducer =
        reducer_plan(stage, REDUCE_EXTREMES, shape.n, shape_size(shape) / shape.n, 1);
    stretch->extremes = stage_reserve(stage, 2 * sizeof(float) * shape.n);
}

static void launch_stretch(const Call *call)
{
    const Stretch *stretch = call->setup;
    View extremes = {call->scratch + stretch->extremes, TYPE_FLOAT};
    reducer_launch(&stretch->reducer, call,
                   (Reducing){REDUCE_EXTREMES, call->in[0], .out = extremes});

    int size = shape_size(call->node->shape), frame_size = size / call->node->shape.n;
    StretchArguments args = {
        call->in[0], extremes, call->out, STRETCH_EPSILON, size, frame_size, width_for(frame_size)};
    LAUNCH(call, stretch_kernel, blocks_for(size / args.width), args);
}

static void launch_softmax(const Call *call)
{
    Shape shape = call->node->shape;
    SoftmaxArguments args = {call->in[0], call->out, shape_pixels(shape), shape.c};
    LAUNCH(call, softmax_kernel, blocks_for(shape_pixels(shape) * WARP), args);
}

const Kernel scaling_kernels[] = {
    {&standardize_op, launch_standardize},
    {&stretch_op, launch_stretch, prepare_stretch},
    {&softmax_op, launch_softmax},
    {0},
};
