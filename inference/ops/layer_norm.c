/* Layer normalisation, over the channels of each pixel:
 *
 *     z = (x - mean) / sqrt(variance + epsilon)        y = z scale + shift
 *
 * With g the gradient of y times the scale, and the means over the same channels,
 *
 *     dx = (g - mean(g) - z mean(g z)) / sqrt(variance + epsilon)
 *
 * The gradients work the moments out again, from a pixel that is in the cache anyway. */
#include <assert.h>
#include <math.h>

#include "inference/onnx/onnx.h"
#include "inference/ops/ops.h"

/* All three ops have the inputs x and affine. The gradients go on with that of y. */

typedef struct {
    const float *x;
    double mean, precision;
} PixelNorm;

static PixelNorm norm_of(const Node *node, const float *x)
{
    int channels = node->shape.c;
    double mean = 0, variance = 0;
    for (int c = 0; c < channels; c++)
        mean += (double)x[c] / channels;
    for (int c = 0; c < channels; c++)
        variance += (x[c] - mean) * (x[c] - mean) / channels;
    return (PixelNorm){x, mean, 1 / sqrt(variance + layer_norm_epsilon(node))};
}

static double standardized(PixelNorm norm, int channel)
{
    return (norm.x[channel] - norm.mean) * norm.precision;
}

static double forward_reference(const Node *node, Operands in, Shape at)
{
    PixelNorm norm = norm_of(node, in[0] + shape_offset(node->shape, at.n, at.h, at.w, 0));
    return standardized(norm, at.c) * in[1][at.c] + in[1][node->shape.c + at.c];
}

static Node *add_node(const Op *op, Node *x, Node *affine, Node *dy, float epsilon)
{
    Node node = {.op = op, .parameters = &epsilon, .inputs = {x, affine, dy}};
    return graph_add(x->graph, node, sizeof epsilon);
}

static void forward_gradient(Node *node, Node *dy, Node *dx[])
{
    Node *x = node->inputs[0], *affine = node->inputs[1];
    dx[1] = add_node(&layer_norm_affine_gradient_op, x, affine, dy, layer_norm_epsilon(node));
    dx[0] = add_node(&layer_norm_input_gradient_op, x, affine, dy, layer_norm_epsilon(node));
}

static OnnxValue forward_onnx(Onnx *onnx, const Node *node)
{
    int channels = node->shape.c;
    const float *affine = node->inputs[1]->values;
    OnnxValue x = onnx_transpose(onnx, onnx_input(onnx, node, 0), INTEGERS(0, 2, 3, 1));
    OnnxValue scale = onnx_floats(onnx, INTEGERS(channels), affine);
    OnnxValue shift = onnx_floats(onnx, INTEGERS(channels), affine + channels);
    OnnxValue y = ONNX(onnx, "LayerNormalization", x, scale, shift);
    onnx_set_float(onnx, "epsilon", layer_norm_epsilon(node));
    return onnx_transpose(onnx, y, INTEGERS(0, 3, 1, 2));
}

const Op layer_norm_op = {"layer_norm", same_shape, forward_reference, forward_gradient,
                          .onnx = forward_onnx};

Node *op_layer_norm(Node *x, Node *affine, float epsilon)
{
    assert(shape_equal(affine->shape, (Shape){1, 1, 2, x->shape.c}));
    return add_node(&layer_norm_op, x, affine, NULL, epsilon);
}

static Shape affine_shape(const Node *node)
{
    return node->inputs[1]->shape;
}

static double affine_gradient_reference(const Node *node, Operands in, Shape at)
{
    double sum = 0;
    for (size_t i = 0; i < shape_size(node->inputs[0]->shape); i += node->shape.c)
        sum += in[2][i + at.c] * (at.w == 0 ? standardized(norm_of(node, in[0] + i), at.c) : 1);
    return sum;
}

const Op layer_norm_affine_gradient_op = {"layer_norm_affine_gradient", affine_shape,
                                          affine_gradient_reference};

static double input_gradient_reference(const Node *node, Operands in, Shape at)
{
    size_t pixel = shape_offset(node->shape, at.n, at.h, at.w, 0);
    PixelNorm norm = norm_of(node, in[0] + pixel);
    const float *scale = in[1], *dy = in[2] + pixel;
    double own = (double)dy[at.c] * scale[at.c], z = standardized(norm, at.c), shared = 0;
    for (int c = 0; c < node->shape.c; c++)
        shared += (double)dy[c] * scale[c] * (1 + z * standardized(norm, c));
    return (own - shared / node->shape.c) * norm.precision;
}

const Op layer_norm_input_gradient_op = {"layer_norm_input_gradient", same_shape,
                                         input_gradient_reference, .fuses_addend = true};
