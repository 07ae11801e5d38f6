#include "inference/cuda/kernels/rearrange.h"

#include <assert.h>

#include "inference/cuda/kernel.h"

static_assert((int)MAX_BOXES >= MAX_JOINED, "every part of a join is a box");

static void launch_boxes(const Call *call, RearrangeArguments args)
{
    args.sink = sink_of(call);
    args.shape = call->node->shape;
    args.width = width_for(args.shape.c);
    for (const Box *box = args.boxes; box < args.boxes + args.count; box++) {
        if (box->shape.c % QUAD != 0 || box->corner.c % QUAD != 0)
            args.width = 1;
    }
    LAUNCH(call, rearrange_kernel, blocks_for(shape_size(args.shape) / args.width), args);
}

static void launch_box(const Call *call, Shape shape, Shape corner)
{
    launch_boxes(call, (RearrangeArguments){{{call->in[0], shape, corner}}, .count = 1});
}

static void launch_crop(const Call *call)
{
    Shape corner = ((const Placement *)call->node->parameters)->corner;
    launch_box(call, call->node->inputs[0]->shape, (Shape){0, -corner.h, -corner.w, -corner.c});
}

static void launch_pad(const Call *call)
{
    const Placement *placement = call->node->parameters;
    launch_box(call, call->node->inputs[0]->shape, placement->corner);
}

static void launch_regrid(const Call *call)
{
    launch_box(call, call->node->shape, (Shape){0});
}

static void launch_join(const Call *call)
{
    const Node *node = call->node;
    RearrangeArguments args = {0};
    Shape corner = {0};
    for (int k = 0; k < MAX_JOINED && node->inputs[k]; k++) {
        Shape part = node->inputs[k]->shape;
        args.boxes[args.count++] = (Box){call->in[k], part, corner};
        if (*(const JoinAxis *)node->parameters == JOIN_CHANNELS)
            corner.c += part.c;
        else
            corner.w += part.w;
    }
    launch_boxes(call, args);
}

const Kernel rearrange_kernels[] = {
    {&crop_op, launch_crop},
    {&pad_op, launch_pad},
    {&regrid_op, launch_regrid},
    {&join_op, launch_join},
    {0},
};
