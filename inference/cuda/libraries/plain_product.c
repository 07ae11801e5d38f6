#include "inference/cuda/libraries/plain_product.h"

#include "inference/cuda/kernel.h"

static Factor factor_of(const Call *call, int input, bool sums_pixels)
{
    Shape shape = call->node->inputs[input]->shape;
    return (Factor){call->in[input], shape.h * shape.w * shape.c, sums_pixels ? 1 : shape.c,
                    sums_pixels ? shape.c : 1};
}

static void launch_plain_product(const Call *call)
{
    MatmulForm form = *(const MatmulForm *)call->node->parameters;
    Shape left = call->node->inputs[0]->shape, result = call->node->shape;
    PlainProductArguments args = {
        .left = factor_of(call, 0, form == MATMUL_AT_B),
        .right = factor_of(call, 1, form != MATMUL_A_BT),
        .frames = result.n,
        .rows = result.h * result.w,
        .columns = result.c,
        .depth = form == MATMUL_AT_B ? left.h * left.w : left.c,
        .sink = sink_of(call),
    };
    LAUNCH(call, plain_product_kernel, blocks_for(shape_size(result)), args);
}

const Kernel plain_product_kernels[] = {
    {&matmul_op, launch_plain_product},
    {0},
};
