/* Batch normalisation, with the ReLU that usually follows it:
 *
 *     z = (x - mean) / sqrt(variance + epsilon)        y = max(0, z scale + shift)
 *
 * With g the gradient of y, zeroed where the ReLU was shut, the scale's gradient is sum(g z) and
 * the shift's is sum(g). Those two sums are also all that x's gradient needs from other pixels:
 *
 *     dx = (g - sum(g) / pixels - z sum(g z) / pixels) scale / sqrt(variance + epsilon)
 *
 * So the way back is two passes over x and g. Both work out the ReLU's state again from x, which is
 * cheaper than reading y. For inference, one that follows a convolution is folded into it. */
#include <assert.h>
#include <math.h>

#include "inference/onnx/onnx.h"
#include "inference/ops/ops.h"

ChannelNorm channel_norm(const float *affine, const float *moments, int channels, int channel)
{
    float mean = moments[channel],
          precision = 1 / sqrtf(moments[channels + channel] + BATCH_NORM_EPSILON);
    float scale = affine[channel] * precision;
    return (ChannelNorm){scale, affine[channels + channel] - mean * scale, mean, precision};
}

static Shape pair_shape(const Node *node)
{
    return (Shape){1, 1, 2, node->inputs[0]->shape.c};
}

static double moments_reference(const Node *node, Operands in, Shape at)
{
    Shape shape = node->inputs[0]->shape;
    double mean = 0, variance = 0;
    for (size_t i = at.c; i < shape_size(shape); i += shape.c)
        mean += (double)in[0][i] / shape_pixels(shape);
    for (size_t i = at.c; i < shape_size(shape); i += shape.c)
        variance += (in[0][i] - mean) * (in[0][i] - mean) / shape_pixels(shape);
    return at.w == 0 ? mean : variance;
}

const Op moments_op = {"moments", pair_shape, moments_reference};

Node *op_moments(Node *x)
{
    return graph_add(x->graph, (Node){.op = &moments_op, .inputs = {x}}, 0);
}

/* All three ops start with the inputs x, affine and moments. The gradients go on with that of y,
 * and x's then with that of affine. */

static ChannelNorm norm_of(const Node *node, Operands in, int channel)
{
    return channel_norm(in[1], in[2], node->shape.c, channel);
}

static bool is_shut(const Node *node, ChannelNorm norm, double x)
{
    const BatchNorm *batch_norm = node->parameters;
    return batch_norm->relu && x * norm.scale + norm.shift <= 0;
}

static double forward_reference(const Node *node, Operands in, Shape at)
{
    ChannelNorm norm = norm_of(node, in, at.c);
    double x = in[0][shape_broadcast_offset(node->shape, at)];
    return is_shut(node, norm, x) ? 0 : x * norm.scale + norm.shift;
}

static void forward_gradient(Node *node, Node *dy, Node *dx[])
{
    Node gradient = {.op = &batch_norm_affine_gradient_op,
                     .parameters = node->parameters,
                     .inputs = {node->inputs[0], node->inputs[1], node->inputs[2], dy}};
    dx[1] = graph_add(node->graph, gradient, sizeof(BatchNorm));

    gradient.op = &batch_norm_input_gradient_op;
    gradient.inputs[4] = dx[1];
    dx[0] = graph_add(node->graph, gradient, sizeof(BatchNorm));
}

static OnnxValue forward_onnx(Onnx *onnx, const Node *node)
{
    int channels = node->shape.c;
    const float *affine = node->inputs[1]->values, *moments = node->inputs[2]->values;
    OnnxValue x = onnx_input(onnx, node, 0);
    OnnxValue scale = onnx_floats(onnx, INTEGERS(channels), affine);
    OnnxValue shift = onnx_floats(onnx, INTEGERS(channels), affine + channels);
    OnnxValue mean = onnx_floats(onnx, INTEGERS(channels), moments);
    OnnxValue variance = onnx_floats(onnx, INTEGERS(channels), moments + channels);
    OnnxValue y = ONNX(onnx, "BatchNormalization", x, scale, shift, mean, variance);
    onnx_set_float(onnx, "epsilon", BATCH_NORM_EPSILON);
    return ((const BatchNorm *)node->parameters)->relu ? ONNX(onnx, "Relu", y) : y;
}

const Op batch_norm_op = {"batch_norm",     same_shape,           forward_reference,
                          forward_gradient, .onnx = forward_onnx, .pointwise = true};

Node *op_batch_norm(Node *x, Node *affine, Node *moments, bool relu)
{
    BatchNorm batch_norm = {relu, .of_this_batch = moments->op == &moments_op};
    Node node = {.op = &batch_norm_op, .parameters = &batch_norm, .inputs = {x, affine, moments}};
    assert(shape_equal(affine->shape, pair_shape(&node)));
    assert(shape_equal(moments->shape, pair_shape(&node)));
    return graph_add(x->graph, node, sizeof batch_norm);
}

static double affine_gradient_reference(const Node *node, Operands in, Shape at)
{
    Shape shape = node->inputs[0]->shape;
    ChannelNorm norm = norm_of(node, in, at.c);
    double sum = 0;
    for (size_t i = at.c; i < shape_size(shape); i += shape.c) {
        double z = ((double)in[0][i] - norm.mean) * norm.precision;
        if (!is_shut(node, norm, in[0][i]))
            sum += in[3][i] * (at.w == 0 ? z : 1);
    }
    return sum;
}

const Op batch_norm_affine_gradient_op = {"batch_norm_affine_gradient", pair_shape,
                                          affine_gradient_reference};

static double input_gradient_reference(const Node *node, Operands in, Shape at)
{
    const BatchNorm *batch_norm = node->parameters;
    ChannelNorm norm = norm_of(node, in, at.c);
    size_t i = shape_broadcast_offset(node->shape, at);
    double g = is_shut(node, norm, in[0][i]) ? 0 : in[3][i];
    if (batch_norm->of_this_batch) {
        double z = ((double)in[0][i] - norm.mean) * norm.precision;
        g -= (in[4][node->shape.c + at.c] + z * in[4][at.c]) / shape_pixels(node->shape);
    }
    return g * norm.scale;
}

const Op batch_norm_input_gradient_op = {"batch_norm_input_gradient", same_shape,
                                         input_gradient_reference, .pointwise = true};
