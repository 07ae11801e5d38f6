/* Ops that bring values into a known range. */
#include <assert.h>
#include <math.h>

#include "inference/onnx/onnx.h"
#include "inference/ops/ops.h"

static double standardize_reference(const Node *node, Operands in, Shape at)
{
    const Standardization *by = node->parameters;
    const uint8_t *bytes = (const uint8_t *)in[0];
    double value = bytes[shape_broadcast_offset(node->shape, at)] / 255.0;
    return (value - by->mean[at.c]) / by->deviation[at.c];
}

static OnnxValue standardize_onnx(Onnx *onnx, const Node *node)
{
    const Standardization *by = node->parameters;
    OnnxValue mean = onnx_floats(onnx, INTEGERS(1, 3, 1, 1), by->mean);
    OnnxValue deviation = onnx_floats(onnx, INTEGERS(1, 3, 1, 1), by->deviation);
    OnnxValue centred = ONNX(onnx, "Sub", onnx_input(onnx, node, 0), mean);
    return ONNX(onnx, "Div", centred, deviation);
}

const Op standardize_op = {"standardize", same_shape, standardize_reference,
                           .onnx = standardize_onnx};

Node *op_standardize(Node *image, Standardization standardization)
{
    assert(image->shape.c == 3);
    if (image->type != TYPE_BYTE) {
        Shape colours = {1, 1, 1, 3};
        Node *centred =
            op_subtract(image, graph_constant(image->graph, colours, standardization.mean));
        return op_divide(centred, graph_constant(image->graph, colours, standardization.deviation));
    }
    Node node = {.op = &standardize_op, .parameters = &standardization, .inputs = {image}};
    return graph_add(image->graph, node, sizeof standardization);
}

static double stretch_reference(const Node *node, Operands in, Shape at)
{
    size_t size = shape_size(node->shape) / node->shape.n;
    const float *frame = in[0] + at.n * size;
    double low = INFINITY, high = -INFINITY;
    for (size_t i = 0; i < size; i++) {
        low = fmin(low, frame[i]);
        high = fmax(high, frame[i]);
    }
    return (in[0][shape_broadcast_offset(node->shape, at)] - low) / (high - low + STRETCH_EPSILON);
}

static OnnxValue stretch_onnx(Onnx *onnx, const Node *node)
{
    OnnxValue x = onnx_input(onnx, node, 0);
    OnnxValue raised = ONNX(onnx, "Sub", x, onnx_reduce(onnx, "ReduceMin", x, INTEGERS(1, 2, 3)));
    OnnxValue range = onnx_reduce(onnx, "ReduceMax", raised, INTEGERS(1, 2, 3));
    OnnxValue divisor = ONNX(onnx, "Add", range, onnx_scalar(onnx, STRETCH_EPSILON));
    return ONNX(onnx, "Div", raised, divisor);
}

const Op stretch_op = {"stretch", same_shape, stretch_reference, .onnx = stretch_onnx};

Node *op_stretch(Node *x)
{
    return graph_add(x->graph, (Node){.op = &stretch_op, .inputs = {x}}, 0);
}

static double softmax_reference(const Node *node, Operands in, Shape at)
{
    const float *row = in[0] + shape_offset(node->shape, at.n, at.h, at.w, 0);
    double sum = 0;
    for (int c = 0; c < node->shape.c; c++)
        sum += exp((double)row[c] - row[at.c]);
    return 1 / sum;
}

static void softmax_gradient(Node *node, Node *dy, Node *dx[])
{
    Shape rows = node->shape;
    rows.c = 1;
    dx[0] = op_multiply(node, op_subtract(dy, op_sum_products(dy, node, rows)));
}

static OnnxValue softmax_onnx(Onnx *onnx, const Node *node)
{
    OnnxValue result = ONNX(onnx, "Softmax", onnx_input(onnx, node, 0));
    onnx_set_integer(onnx, "axis", 1);
    return result;
}

const Op softmax_op = {"softmax", same_shape, softmax_reference, softmax_gradient,
                       .onnx = softmax_onnx};

Node *op_softmax(Node *x)
{
    return graph_add(x->graph, (Node){.op = &softmax_op, .inputs = {x}}, 0);
}
