#include "inference/cuda/kernels/resample.h"

#include "inference/cuda/kernel.h"

static Axis upload_axis(const Stage *stage, int from_size, int to_size)
{
    const Taps *taps = resampling_taps(stage->node->parameters, from_size, to_size, stage->arena);
    Reach *reaches = xmalloc(to_size * sizeof *reaches);
    float *weights = NULL;
    size_t count = 0;
    for (int to = 0; to < to_size; to++) {
        reaches[to] = (Reach){taps[to].first, taps[to].count, count};
        for (int i = 0; i < taps[to].count; i++)
            APPEND(weights, count) = taps[to].weights[i];
    }
    Axis axis = {stage_allocate(stage, reaches, to_size * sizeof *reaches),
                 {stage_allocate(stage, weights, count * sizeof *weights), TYPE_FLOAT}};
    free(reaches);
    free(weights);
    return axis;
}

static void prepare_resample(Stage *stage)
{
    Shape from = stage->node->inputs[0]->shape, to = stage->node->shape;
    ResampleArguments *args = stage->setup = arena_alloc(stage->arena, sizeof *args);
    *args = (ResampleArguments){
        .from = from,
        .to = to,
        .rows = upload_axis(stage, from.h, to.h),
        .columns = upload_axis(stage, from.w, to.w),
        .width = width_for(to.c),
    };
}

static void launch_resample(const Call *call)
{
    ResampleArguments args = *(const ResampleArguments *)call->setup;
    args.x = call->in[0];
    args.sink = sink_of(call);
    LAUNCH(call, resample_kernel, blocks_for(shape_size(args.to) / args.width), args);
}

const Kernel resample_kernels[] = {
    {&resample_op, launch_resample, prepare_resample},
    {0},
};
