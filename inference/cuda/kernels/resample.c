#include "inference/cuda/kernels/resample.h"

#include "base/numbers.h"
#include "inference/cuda/kernel.h"

static Axis upload_axis(const Stage *stage, Direction direction, int to_size)
{
    const Taps *taps = resampling_taps(stage->node, direction, stage->arena);
    Reach *reaches = xmalloc(to_size * sizeof *reaches);
    float *weights = NULL;
    size_t count = 0;
    int longest = 0;
    for (int to = 0; to < to_size; to++) {
        reaches[to] = (Reach){taps[to].first, taps[to].count, count};
        longest = max_int(longest, taps[to].count);
        for (int i = 0; i < taps[to].count; i++)
            APPEND(weights, count) = taps[to].weights[i];
    }
    Axis axis = {stage_allocate(stage, reaches, to_size * sizeof *reaches),
                 stage_allocate(stage, weights, count * sizeof *weights), longest};
    free(reaches);
    free(weights);
    return axis;
}

static size_t count_threads(const ResampleArguments *args)
{
    return shape_size(args->to) / args->width * args->team;
}

static void prepare_resample(Stage *stage)
{
    Shape from = stage->node->inputs[0]->shape, to = stage->node->shape;
    ResampleArguments *args = stage->setup = arena_alloc(stage->arena, sizeof *args);
    *args = (ResampleArguments){
        .from = from,
        .to = to,
        .rows = upload_axis(stage, DOWNWARDS, to.h),
        .columns = upload_axis(stage, SIDEWAYS, to.w),
        .width = width_for(to.c),
        .team = 1,
    };
    while (args->team < WARP && 2 * args->team < args->rows.longest &&
           2 * count_threads(args) <= FULL_CARD)
        args->team *= 2;
}

static void launch_resample(const Call *call)
{
    ResampleArguments args = *(const ResampleArguments *)call->setup;
    args.x = call->in[0];
    args.sink = sink_of(call);
    LAUNCH(call, resample_kernel, blocks_for(count_threads(&args)), args);
}

const Kernel resample_kernels[] = {
    {&resample_op, launch_resample, prepare_resample},
    {0},
};
