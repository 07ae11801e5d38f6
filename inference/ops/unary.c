/* Functions of one element. */
#include <math.h>

#include "inference/onnx/onnx.h"
#include "inference/ops/ops.h"

static Node *unary(const Op *op, Node *x)
{
    return graph_add(x->graph, (Node){.op = op, .inputs = {x}}, 0);
}

static double argument(const Node *node, Operands in, Shape at)
{
    return in[0][shape_broadcast_offset(node->shape, at)];
}

static double affine_reference(const Node *node, Operands in, Shape at)
{
    const Affine *affine = node->parameters;
    return argument(node, in, at) * affine->scale + affine->shift;
}

static void affine_gradient(Node *node, Node *dy, Node *dx[])
{
    const Affine *affine = node->parameters;
    dx[0] = op_affine(dy, affine->scale, 0);
}

static OnnxValue affine_onnx(Onnx *onnx, const Node *node)
{
    const Affine *affine = node->parameters;
    OnnxValue x = onnx_input(onnx, node, 0);
    OnnxValue scaled = ONNX(onnx, "Mul", x, onnx_scalar(onnx, affine->scale));
    return ONNX(onnx, "Add", scaled, onnx_scalar(onnx, affine->shift));
}

const Op affine_op = {"affine",        same_shape,          affine_reference,
                      affine_gradient, .onnx = affine_onnx, .pointwise = true};

Node *op_affine(Node *x, float scale, float shift)
{
    if (scale == 1 && shift == 0)
        return x;
    Affine affine = {scale, shift};
    Node node = {.op = &affine_op, .parameters = &affine, .inputs = {x}};
    return graph_add(x->graph, node, sizeof affine);
}

static double relu_reference(const Node *node, Operands in, Shape at)
{
    double x = argument(node, in, at);
    return x < 0 ? 0 : x;
}

/* Reads the result rather than the input, which leaves the ReLU free to be fused. */
static void relu_gradient(Node *node, Node *dy, Node *dx[])
{
    dx[0] = op_multiply(dy, op_step(node));
}

const Op relu_op = {"relu", same_shape, relu_reference, relu_gradient, "Relu", .pointwise = true};

Node *op_relu(Node *x)
{
    return unary(&relu_op, x);
}

static double step_reference(const Node *node, Operands in, Shape at)
{
    return argument(node, in, at) > 0;
}

static OnnxValue step_onnx(Onnx *onnx, const Node *node)
{
    return ONNX(onnx, "Sign", ONNX(onnx, "Relu", onnx_input(onnx, node, 0)));
}

const Op step_op = {"step", same_shape, step_reference, .onnx = step_onnx, .pointwise = true};

Node *op_step(Node *x)
{
    return unary(&step_op, x);
}

static double abs_reference(const Node *node, Operands in, Shape at)
{
    return fabs(argument(node, in, at));
}

static void abs_gradient(Node *node, Node *dy, Node *dx[])
{
    dx[0] = op_multiply(dy, op_affine(op_step(node->inputs[0]), 2, -1));
}

const Op abs_op = {"abs", same_shape, abs_reference, abs_gradient, "Abs", .pointwise = true};

Node *op_abs(Node *x)
{
    return unary(&abs_op, x);
}

static double sigmoid_reference(const Node *node, Operands in, Shape at)
{
    return 1 / (1 + exp(-argument(node, in, at)));
}

static void sigmoid_gradient(Node *node, Node *dy, Node *dx[])
{
    dx[0] = op_multiply(dy, op_multiply(node, op_affine(node, -1, 1)));
}

const Op sigmoid_op = {"sigmoid",        same_shape, sigmoid_reference,
                       sigmoid_gradient, "Sigmoid",  .pointwise = true};

Node *op_sigmoid(Node *x)
{
    return unary(&sigmoid_op, x);
}

static double softplus_reference(const Node *node, Operands in, Shape at)
{
    double x = argument(node, in, at);
    return fmax(x, 0) + log1p(exp(-fabs(x)));
}

static void softplus_gradient(Node *node, Node *dy, Node *dx[])
{
    dx[0] = op_multiply(dy, op_sigmoid(node->inputs[0]));
}

const Op softplus_op = {"softplus",        same_shape, softplus_reference,
                        softplus_gradient, "Softplus", .pointwise = true};

Node *op_softplus(Node *x)
{
    return unary(&softplus_op, x);
}

static double exp_reference(const Node *node, Operands in, Shape at)
{
    return exp(argument(node, in, at));
}

static void exp_gradient(Node *node, Node *dy, Node *dx[])
{
    dx[0] = op_multiply(dy, node);
}

const Op exp_op = {"exp", same_shape, exp_reference, exp_gradient, "Exp", .pointwise = true};

Node *op_exp(Node *x)
{
    return unary(&exp_op, x);
}

static double log_reference(const Node *node, Operands in, Shape at)
{
    return log(argument(node, in, at));
}

static void log_gradient(Node *node, Node *dy, Node *dx[])
{
    dx[0] = op_divide(dy, node->inputs[0]);
}

const Op log_op = {"log", same_shape, log_reference, log_gradient, "Log", .pointwise = true};

Node *op_log(Node *x)
{
    return unary(&log_op, x);
}

static double sqrt_reference(const Node *node, Operands in, Shape at)
{
    return sqrt(argument(node, in, at));
}

static void sqrt_gradient(Node *node, Node *dy, Node *dx[])
{
    dx[0] = op_divide(dy, op_affine(node, 2, 0));
}

const Op sqrt_op = {"sqrt", same_shape, sqrt_reference, sqrt_gradient, "Sqrt", .pointwise = true};

Node *op_sqrt(Node *x)
{
    return unary(&sqrt_op, x);
}

/* The share of the standard normal distribution that lies below x. */
static double normal_below(double x)
{
    return erfc(-x * M_SQRT1_2) / 2;
}

static double gelu_reference(const Node *node, Operands in, Shape at)
{
    double x = argument(node, in, at);
    return x * normal_below(x);
}

static void gelu_gradient(Node *node, Node *dy, Node *dx[])
{
    Node gradient = {.op = &gelu_gradient_op, .inputs = {node->inputs[0], dy}};
    dx[0] = graph_add(node->graph, gradient, 0);
}

static OnnxValue gelu_onnx(Onnx *onnx, const Node *node)
{
    OnnxValue x = onnx_input(onnx, node, 0);
    OnnxValue error = ONNX(onnx, "Erf", ONNX(onnx, "Div", x, onnx_scalar(onnx, M_SQRT2)));
    OnnxValue twice = ONNX(onnx, "Mul", x, ONNX(onnx, "Add", error, onnx_scalar(onnx, 1)));
    return ONNX(onnx, "Mul", twice, onnx_scalar(onnx, 0.5f));
}

const Op gelu_op = {"gelu",        same_shape,        gelu_reference,
                    gelu_gradient, .onnx = gelu_onnx, .pointwise = true};

Node *op_gelu(Node *x)
{
    return unary(&gelu_op, x);
}

/* Inputs: x, and the gradient of y. */
static double gelu_gradient_reference(const Node *node, Operands in, Shape at)
{
    double x = argument(node, in, at), density = exp(-x * x / 2) / sqrt(2 * M_PI);
    return (normal_below(x) + x * density) * in[1][shape_broadcast_offset(node->shape, at)];
}

const Op gelu_gradient_op = {"gelu_gradient", same_shape, gelu_gradient_reference,
                             .pointwise = true};
