/* Matrix products between activations, one per frame. The three forms are each other's gradients.
 */
#include <assert.h>

#include "inference/onnx/onnx.h"
#include "inference/ops/ops.h"

static MatmulForm form_of(const Node *node)
{
    return *(const MatmulForm *)node->parameters;
}

static Shape matmul_shape(const Node *node)
{
    Shape a = node->inputs[0]->shape, b = node->inputs[1]->shape;
    assert(a.n == b.n);
    if (form_of(node) == MATMUL_AT_B) {
        assert(a.h == b.h && a.w == b.w);
        return (Shape){a.n, 1, a.c, b.c};
    }
    bool transposed = form_of(node) == MATMUL_A_BT;
    assert(b.h == 1 && a.c == (transposed ? b.c : b.w));
    return (Shape){a.n, a.h, a.w, transposed ? b.w : b.c};
}

static double matmul_reference(const Node *node, Operands in, Shape at)
{
    Shape a = node->inputs[0]->shape, b = node->inputs[1]->shape;
    double sum = 0;
    if (form_of(node) == MATMUL_AT_B) {
        for (int pixel = 0; pixel < a.h * a.w; pixel++) {
            sum += (double)in[0][shape_offset(a, at.n, 0, pixel, at.w)] *
                   in[1][shape_offset(b, at.n, 0, pixel, at.c)];
        }
        return sum;
    }
    for (int k = 0; k < a.c; k++) {
        size_t right = form_of(node) == MATMUL_A_BT ? shape_offset(b, at.n, 0, at.c, k)
                                                    : shape_offset(b, at.n, 0, k, at.c);
        sum += (double)in[0][shape_offset(a, at.n, at.h, at.w, k)] * in[1][right];
    }
    return sum;
}

static void matmul_gradient(Node *node, Node *dy, Node *dx[])
{
    Node *a = node->inputs[0], *b = node->inputs[1];
    switch (form_of(node)) {
    case MATMUL_AB:
        dx[0] = op_matmul(dy, b, MATMUL_A_BT);
        dx[1] = op_matmul(a, dy, MATMUL_AT_B);
        break;
    case MATMUL_A_BT:
        dx[0] = op_matmul(dy, b, MATMUL_AB);
        dx[1] = op_matmul(dy, a, MATMUL_AT_B);
        break;
    case MATMUL_AT_B:
        dx[0] = op_matmul(b, dy, MATMUL_A_BT);
        dx[1] = op_matmul(a, dy, MATMUL_AB);
        break;
    }
}

/* With the channels first, a tensor is the transpose of our matrix. */
static OnnxValue matrix_onnx(Onnx *onnx, const Node *node, int input, bool as_ours)
{
    Shape shape = node->inputs[input]->shape;
    OnnxValue matrix = onnx_reshape(onnx, onnx_input(onnx, node, input),
                                    INTEGERS(0, shape.c, (int64_t)shape.h * shape.w));
    return as_ours ? onnx_transpose(onnx, matrix, INTEGERS(0, 2, 1)) : matrix;
}

/* The transpose of A B is the product of the transposes, the other way round. */
static OnnxValue matmul_onnx(Onnx *onnx, const Node *node)
{
    OnnxValue a = matrix_onnx(onnx, node, 0, form_of(node) == MATMUL_AT_B);
    OnnxValue b = matrix_onnx(onnx, node, 1, form_of(node) == MATMUL_A_BT);
    Shape shape = node->shape;
    return onnx_reshape(onnx, ONNX(onnx, "MatMul", b, a), INTEGERS(0, shape.c, shape.h, shape.w));
}

static double matmul_multiply_adds(const Node *node)
{
    return (double)shape_size(node->inputs[0]->shape) * node->shape.c;
}

const Op matmul_op = {
    .name = "matmul",
    .shape = matmul_shape,
    .reference = matmul_reference,
    .gradient = matmul_gradient,
    .onnx = matmul_onnx,
    .multiply_adds = matmul_multiply_adds,
    .fuses_addend = true,
};

Node *op_matmul(Node *a, Node *b, MatmulForm form)
{
    return graph_add(a->graph, (Node){.op = &matmul_op, .parameters = &form, .inputs = {a, b}},
                     sizeof form);
}
