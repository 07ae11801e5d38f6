#include "inference/cuda/kernels/update.h"

#include "inference/cuda/kernel.h"

static void launch_blend(const Call *call)
{
    int size = shape_size(call->node->shape);
    BlendArguments args = {call->out, call->in[1], call->in[2], size, width_for(size)};
    LAUNCH(call, blend_kernel, blocks_for(size / args.width), args);
}

static void launch_adamw(const Call *call)
{
    const AdamW *adamw = call->node->parameters;
    int size = shape_size(call->node->shape);
    AdamwArguments args = {call->out,          call->in[1],         call->in[2],  call->in[3],
                           adamw->rate_factor, adamw->weight_decay, ADAM_EPSILON, size,
                           width_for(size)};
    LAUNCH(call, adamw_kernel, blocks_for(size / args.width), args);
}

const Kernel update_kernels[] = {
    {&blend_op, launch_blend},
    {&adamw_op, launch_adamw},
    {0},
};
