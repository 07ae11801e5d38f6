#include "inference/cuda/kernels/max_pool.h"

#include "inference/cuda/kernel.h"

static void launch_max_pool(const Call *call)
{
    Shape large = call->node->inputs[0]->shape;
    Shape small = {large.n, large.h / 2, large.w / 2, large.c};
    MaxPoolArguments args = {call->in[0], call->in[1], sink_of(call),
                             large,       small,       width_for(large.c)};
    LAUNCH(call, max_pool_kernel, blocks_for(shape_size(small) / args.width), args);
}

const Kernel max_pool_kernels[] = {
    {&max_pool_op, launch_max_pool},
    {&max_pool_gradient_op, launch_max_pool},
    {0},
};
