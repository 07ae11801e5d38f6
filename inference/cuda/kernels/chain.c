#include <string.h>

#include "inference/cuda/kernel.h"
#include "inference/cuda/passes/passes.h"

static Shape strides_of(Shape shape)
{
    return (Shape){shape.n > 1 ? shape.h * shape.w * shape.c : 0,
                   shape.h > 1 ? shape.w * shape.c : 0, shape.w > 1 ? shape.c : 0, shape.c > 1};
}

static void launch_chain(const Call *call)
{
    const Node *node = call->node;
    const Chain *chain = node->parameters;
    ChainArguments args = {.length = chain->length, .out = call->out, .shape = node->shape};
    memcpy(args.links, chain->links, sizeof args.links);
    for (int k = 0; k < MAX_OPERANDS && node->inputs[k]; k++) {
        Shape shape = node->inputs[k]->shape;
        args.operands[k] =
            (Operand){call->in[k], strides_of(shape), !shape_equal(shape, node->shape)};
        args.broadcasts |= args.operands[k].repeats;
    }
    size_t size = shape_size(node->shape);
    args.width = width_for(args.broadcasts ? (size_t)node->shape.c : size);
    LAUNCH(call, chain_kernel, blocks_for(size / args.width), args);
}

const Kernel chain_kernels[] = {
    {&chain_op, launch_chain},
    {0},
};
