/* Convolution (strictly, cross-correlation) with zero padding, and its two gradients:
 *
 *     y[n, oy, ox, o] = sum of x[n, oy s + ky - p, ox s + kx - p, i] w[ky, kx, i, o]
 *
 * over ky, kx and i; a depthwise one takes i = o alone. Each gradient is the same sum of products
 * with another of the three tensors left open. */
#include <assert.h>
#include <string.h>

#include "base/numbers.h"
#include "inference/onnx/onnx.h"
#include "inference/ops/int8.h"
#include "inference/ops/ops.h"

/* As the node's precision sees it: for bf16, rounded to the nearest, and ties to even. */
static double factor(const Node *node, float value)
{
    if (node->bf16) {
        uint32_t bits;
        memcpy(&bits, &value, sizeof bits);
        bits = (bits + 0x7fff + (bits >> 16 & 1)) & 0xffff0000;
        memcpy(&value, &bits, sizeof bits);
    }
    return value;
}

/* The input under tap (ky, kx) of output position `at`; 0 in the padding. */
static float input_under(const Convolution *conv, const float *x, Shape at, int ky, int kx, int i)
{
    int row = at.h * conv->stride + ky - conv->padding;
    int column = at.w * conv->stride + kx - conv->padding;
    if (row < 0 || row >= conv->input.h || column < 0 || column >= conv->input.w)
        return 0;
    return x[shape_offset(conv->input, at.n, row, column, conv->depthwise ? at.c : i)];
}

static double multiply_adds(const Node *node)
{
    const Convolution *conv = node->parameters;
    return (double)shape_pixels(conv->output) * shape_size(conv->weights);
}

/* Inputs: x, weights, and perhaps a bias. */

static Shape forward_shape(const Node *node)
{
    return node_convolution(node)->output;
}

/* Of a 1x1 convolution, which is the only kind that runs in int8. */
static double sum_in_int8(const Convolution *conv, const float *pixel, const float *column)
{
    size_t depth = conv->input.c, stride = conv->output.c;
    float lowest = pixel[0], highest = pixel[0], largest = 0;
    for (size_t i = 0; i < depth; i++) {
        lowest = min_float(lowest, pixel[i]);
        highest = max_float(highest, pixel[i]);
        largest = max_float(largest, fabsf(column[i * stride]));
    }
    float span = highest - lowest;
    double sum = 0;
    for (size_t i = 0; i < depth; i++) {
        int x = (int)((pixel[i] - lowest) * int8_gain(span, TOP_INPUT_LEVEL));
        int weight = (int)(column[i * stride] * int8_gain(largest, TOP_WEIGHT_LEVEL));
        sum += (lowest + (double)span / TOP_INPUT_LEVEL * INT8_LEVEL(x)) * INT8_LEVEL(weight);
    }
    return sum * largest / TOP_WEIGHT_LEVEL;
}

static double forward_reference(const Node *node, Operands in, Shape at)
{
    const Convolution *conv = node->parameters;
    double sum = in[2] ? in[2][at.c] : 0;
    if (node->int8) {
        const float *pixel = in[0] + shape_offset(conv->input, at.n, at.h, at.w, 0);
        return sum + sum_in_int8(conv, pixel, in[1] + at.c);
    }
    for (int ky = 0; ky < conv->weights.n; ky++) {
        for (int kx = 0; kx < conv->weights.h; kx++) {
            for (int i = 0; i < conv->weights.w; i++) {
                float weight = in[1][shape_offset(conv->weights, ky, kx, i, at.c)];
                sum += factor(node, input_under(conv, in[0], at, ky, kx, i)) * factor(node, weight);
            }
        }
    }
    return sum;
}

static Node *add_node(const Op *op, const Convolution *conv, Node *a, Node *b, Node *bias)
{
    Node node = {.op = op, .parameters = conv, .inputs = {a, b, bias}};
    return graph_add(a->graph, node, sizeof *conv);
}

static void forward_gradient(Node *node, Node *dy, Node *dx[])
{
    const Convolution *conv = node->parameters;
    Node *x = node->inputs[0], *weights = node->inputs[1], *bias = node->inputs[2];
    dx[2] = bias ? op_sum(dy, bias->shape) : NULL;
    dx[1] = add_node(&convolution_weight_gradient_op, conv, x, dy, NULL);
    dx[0] = add_node(&convolution_input_gradient_op, conv, dy, weights, NULL);
}

/* As ONNX has them: [out, in, height, width]. */
static Shape outputs_first(Shape axes)
{
    return (Shape){axes.c, axes.w, axes.n, axes.h};
}

static void set_window(Onnx *onnx, const Convolution *conv)
{
    int padding = conv->padding;
    onnx_set_integers(onnx, "kernel_shape", INTEGERS(conv->weights.n, conv->weights.h));
    onnx_set_integers(onnx, "strides", INTEGERS(conv->stride, conv->stride));
    onnx_set_integers(onnx, "pads", INTEGERS(padding, padding, padding, padding));
    onnx_set_integer(onnx, "group", conv->depthwise ? conv->input.c : 1);
}

static OnnxValue forward_onnx(Onnx *onnx, const Node *node)
{
    const Convolution *conv = node->parameters;
    const Node *bias = node->inputs[2];
    OnnxValue x = onnx_input(onnx, node, 0);
    OnnxValue weights = onnx_constant(onnx, node->inputs[1], outputs_first);
    OnnxValue result = bias ? ONNX(onnx, "Conv", x, weights,
                                   onnx_floats(onnx, INTEGERS(bias->shape.c), bias->values))
                            : ONNX(onnx, "Conv", x, weights);
    set_window(onnx, conv);
    return result;
}

const Op convolution_op = {
    .name = "convolution",
    .shape = forward_shape,
    .reference = forward_reference,
    .gradient = forward_gradient,
    .onnx = forward_onnx,
    .multiply_adds = multiply_adds,
    .fuses_addend = true,
    .fuses_relu = true,
};

Node *op_convolution(Node *x, Node *weights, Node *bias, int stride, int padding)
{
    Shape in = x->shape, kernel = weights->shape;
    Shape out = {in.n, (in.h + 2 * padding - kernel.n) / stride + 1,
                 (in.w + 2 * padding - kernel.h) / stride + 1, kernel.c};
    Convolution conv = {in, kernel, out, stride, padding, .depthwise = kernel.w != in.c};
    assert(!conv.depthwise || (kernel.w == 1 && kernel.c == in.c));
    assert(padding < kernel.n && padding < kernel.h);
    assert(!bias || shape_equal(bias->shape, (Shape){1, 1, 1, out.c}));
    return add_node(&convolution_op, &conv, x, weights, bias);
}

/* Inputs: the gradient of y, and the weights. */

static Shape input_gradient_shape(const Node *node)
{
    return node_convolution(node)->input;
}

/* Along one axis, the output position whose tap lands on this input position; -1 if none does. */
static int output_over(const Convolution *conv, int position, int tap, int outputs)
{
    int reach = position + conv->padding - tap;
    bool lands = reach >= 0 && reach % conv->stride == 0 && reach / conv->stride < outputs;
    return lands ? reach / conv->stride : -1;
}

static double input_gradient_reference(const Node *node, Operands in, Shape at)
{
    const Convolution *conv = node->parameters;
    int first = conv->depthwise ? at.c : 0, end = conv->depthwise ? at.c + 1 : conv->output.c;
    double sum = 0;
    for (int ky = 0; ky < conv->weights.n; ky++) {
        for (int kx = 0; kx < conv->weights.h; kx++) {
            int row = output_over(conv, at.h, ky, conv->output.h);
            int column = output_over(conv, at.w, kx, conv->output.w);
            if (row < 0 || column < 0)
                continue;
            const float *dy = in[0] + shape_offset(conv->output, at.n, row, column, 0);
            const float *weights = in[1] + shape_offset(conv->weights, ky, kx, at.c - first, 0);
            for (int o = first; o < end; o++)
                sum += factor(node, dy[o]) * factor(node, weights[o]);
        }
    }
    return sum;
}

static void transposed_gradient(Node *node, Node *dy, Node *dx[])
{
    const Convolution *conv = node->parameters;
    dx[1] = add_node(&convolution_weight_gradient_op, conv, dy, node->inputs[0], NULL);
    dx[0] = add_node(&convolution_op, conv, dy, node->inputs[1], NULL);
}

static OnnxValue transposed_onnx(Onnx *onnx, const Node *node)
{
    OnnxValue weights = onnx_constant(onnx, node->inputs[1], outputs_first);
    OnnxValue result = ONNX(onnx, "ConvTranspose", onnx_input(onnx, node, 0), weights);
    set_window(onnx, node->parameters);
    return result;
}

const Op convolution_input_gradient_op = {
    .name = "convolution_input_gradient",
    .shape = input_gradient_shape,
    .reference = input_gradient_reference,
    .gradient = transposed_gradient,
    .onnx = transposed_onnx,
    .multiply_adds = multiply_adds,
    .fuses_addend = true,
};

Node *op_transposed_convolution(Node *x, Node *weights, int stride, int padding)
{
    Shape small = x->shape, kernel = weights->shape;
    Shape large = {small.n, (small.h - 1) * stride - 2 * padding + kernel.n,
                   (small.w - 1) * stride - 2 * padding + kernel.h, kernel.w};
    assert(kernel.c == small.c && padding < kernel.n && padding < kernel.h);
    Convolution conv = {large, kernel, small, stride, padding};
    return add_node(&convolution_input_gradient_op, &conv, x, weights, NULL);
}

/* Inputs: x, and the gradient of y. */

static Shape weight_gradient_shape(const Node *node)
{
    return node_convolution(node)->weights;
}

static double weight_gradient_reference(const Node *node, Operands in, Shape at)
{
    const Convolution *conv = node->parameters;
    int ky = at.n, kx = at.h, i = at.w;
    double sum = 0;
    for (size_t y = at.c; y < shape_size(conv->output); y += conv->output.c) {
        float x = input_under(conv, in[0], shape_position(conv->output, y), ky, kx, i);
        sum += factor(node, x) * factor(node, in[1][y]);
    }
    return sum;
}

const Op convolution_weight_gradient_op = {
    .name = "convolution_weight_gradient",
    .shape = weight_gradient_shape,
    .reference = weight_gradient_reference,
    .multiply_adds = multiply_adds,
};

const Convolution *node_convolution(const Node *node)
{
    return node->op->multiply_adds == multiply_adds ? node->parameters : NULL;
}

bool node_is_linear_layer(const Node *node)
{
    const Convolution *conv = node->parameters;
    return node->op == &convolution_op && !conv->depthwise && conv->weights.n == 1 &&
           conv->weights.h == 1 && conv->stride == 1;
}
