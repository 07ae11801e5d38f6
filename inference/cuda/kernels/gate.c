#include <assert.h>

#include "inference/cuda/kernel.h"
#include "inference/cuda/passes/passes.h"

static const float *floats_of(View view)
{
    assert(view.type == TYPE_FLOAT);
    return view.data;
}

static GateArguments arguments_of(const Call *call)
{
    return (GateArguments){
        .x = call->in[0],
        .summary = floats_of(call->in[1]),
        .weights = floats_of(call->in[2]),
        .sink = sink_of(call),
        .shape = call->node->shape,
        .width = width_for(call->node->shape.c),
    };
}

static void launch_spatial_gate(const Call *call)
{
    GateArguments args = arguments_of(call);
    LAUNCH(call, spatial_gate_kernel, blocks_for(shape_pixels(args.shape) * GATE_TEAM), args);
}

static void launch_channel_gate(const Call *call)
{
    GateArguments args = arguments_of(call);
    args.excitation = floats_of(call->in[3]);
    args.hidden = call->node->inputs[2]->shape.c;
    args.frame_blocks = blocks_for(shape_size(args.shape) / args.shape.n / args.width);
    LAUNCH(call, channel_gate_kernel, args.shape.n * args.frame_blocks, args);
}

const Kernel gate_kernels[] = {
    {&spatial_gate_op, launch_spatial_gate},
    {&channel_gate_op, launch_channel_gate},
    {0},
};
