/* Halving a map by keeping the greatest of each square of four pixels. Where several are equal, the
 * first in reading order gets the whole gradient, as in PyTorch. */
#include <assert.h>

#include "inference/onnx/onnx.h"
#include "inference/ops/ops.h"

static Shape max_pool_shape(const Node *node)
{
    Shape in = node->inputs[0]->shape;
    assert(in.h % 2 == 0 && in.w % 2 == 0);
    return (Shape){in.n, in.h / 2, in.w / 2, in.c};
}

/* The offset in x of the greatest value of a square. */
static size_t find_greatest(const float *x, Shape shape, Shape square)
{
    size_t best = shape_offset(shape, square.n, 2 * square.h, 2 * square.w, square.c);
    for (int i = 1; i < 4; i++) {
        size_t other =
            shape_offset(shape, square.n, 2 * square.h + i / 2, 2 * square.w + i % 2, square.c);
        best = x[other] > x[best] ? other : best;
    }
    return best;
}

static double max_pool_reference(const Node *node, Operands in, Shape at)
{
    return in[0][find_greatest(in[0], node->inputs[0]->shape, at)];
}

static void max_pool_gradient(Node *node, Node *dy, Node *dx[])
{
    Node gradient = {.op = &max_pool_gradient_op, .inputs = {node->inputs[0], dy}};
    dx[0] = graph_add(node->graph, gradient, 0);
}

static OnnxValue max_pool_onnx(Onnx *onnx, const Node *node)
{
    OnnxValue result = ONNX(onnx, "MaxPool", onnx_input(onnx, node, 0));
    onnx_set_integers(onnx, "kernel_shape", INTEGERS(2, 2));
    onnx_set_integers(onnx, "strides", INTEGERS(2, 2));
    return result;
}

const Op max_pool_op = {"max_pool", max_pool_shape, max_pool_reference, max_pool_gradient,
                        .onnx = max_pool_onnx};

Node *op_max_pool(Node *x)
{
    return graph_add(x->graph, (Node){.op = &max_pool_op, .inputs = {x}}, 0);
}

/* Inputs: x, and the gradient of y. */
static double max_pool_gradient_reference(const Node *node, Operands in, Shape at)
{
    Shape square = {at.n, at.h / 2, at.w / 2, at.c};
    if (find_greatest(in[0], node->shape, square) != shape_broadcast_offset(node->shape, at))
        return 0;
    return in[1][shape_broadcast_offset(node->inputs[1]->shape, square)];
}

const Op max_pool_gradient_op = {"max_pool_gradient", same_shape, max_pool_gradient_reference,
                                 .fuses_addend = true};
