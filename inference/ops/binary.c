/* Arithmetic between tensors, with broadcasting. What was repeated on the way forward is summed on
 * the way back. */
#include <assert.h>

#include "inference/ops/ops.h"

static Node *binary(const Op *op, Node *a, Node *b)
{
    return graph_add(a->graph, (Node){.op = op, .inputs = {a, b}}, 0);
}

static Shape binary_shape(const Node *node)
{
    return shape_broadcast(node->inputs[0]->shape, node->inputs[1]->shape);
}

static double operand(const Node *node, Operands in, int input, Shape at)
{
    return in[input][shape_broadcast_offset(node->inputs[input]->shape, at)];
}

static double add_reference(const Node *node, Operands in, Shape at)
{
    return operand(node, in, 0, at) + operand(node, in, 1, at);
}

static void add_gradient(Node *node, Node *dy, Node *dx[])
{
    dx[0] = op_sum(dy, node->inputs[0]->shape);
    dx[1] = op_sum(dy, node->inputs[1]->shape);
}

const Op add_op = {"add", binary_shape, add_reference, add_gradient, "Add", .pointwise = true};

Node *op_add(Node *a, Node *b)
{
    return binary(&add_op, a, b);
}

static double subtract_reference(const Node *node, Operands in, Shape at)
{
    return operand(node, in, 0, at) - operand(node, in, 1, at);
}

static void subtract_gradient(Node *node, Node *dy, Node *dx[])
{
    add_gradient(node, dy, dx);
    dx[1] = op_affine(dx[1], -1, 0);
}

const Op subtract_op = {"subtract",        binary_shape, subtract_reference,
                        subtract_gradient, "Sub",        .pointwise = true};

Node *op_subtract(Node *a, Node *b)
{
    return binary(&subtract_op, a, b);
}

static double multiply_reference(const Node *node, Operands in, Shape at)
{
    return operand(node, in, 0, at) * operand(node, in, 1, at);
}

/* The second operand's comes first: it is usually the small one, and the other's can then be
 * written over dy. */
static void multiply_gradient(Node *node, Node *dy, Node *dx[])
{
    Node *a = node->inputs[0], *b = node->inputs[1];
    dx[1] = op_sum_products(dy, a, b->shape);
    dx[0] = op_sum_products(dy, b, a->shape);
}

const Op multiply_op = {"multiply", binary_shape,      multiply_reference,  multiply_gradient,
                        "Mul",      .pointwise = true, .fuses_addend = true};

Node *op_multiply(Node *a, Node *b)
{
    return binary(&multiply_op, a, b);
}

static double divide_reference(const Node *node, Operands in, Shape at)
{
    return operand(node, in, 0, at) / operand(node, in, 1, at);
}

static void divide_gradient(Node *node, Node *dy, Node *dx[])
{
    Node *a = node->inputs[0], *b = node->inputs[1];
    Node *quotient = op_divide(dy, b);
    dx[0] = op_sum(quotient, a->shape);
    dx[1] = op_affine(op_sum_products(quotient, node, b->shape), -1, 0);
}

const Op divide_op = {"divide",        binary_shape, divide_reference,
                      divide_gradient, "Div",        .pointwise = true};

Node *op_divide(Node *a, Node *b)
{
    return binary(&divide_op, a, b);
}

static Shape expand_shape(const Node *node)
{
    const Shape *shape = node->parameters;
    assert(shape_equal(shape_broadcast(node->inputs[0]->shape, *shape), *shape));
    return *shape;
}

static double expand_reference(const Node *node, Operands in, Shape at)
{
    return operand(node, in, 0, at);
}

static void expand_gradient(Node *node, Node *dy, Node *dx[])
{
    dx[0] = op_sum(dy, node->inputs[0]->shape);
}

const Op expand_op = {"expand", expand_shape, expand_reference, expand_gradient};

Node *op_expand(Node *x, Shape shape)
{
    if (shape_equal(x->shape, shape))
        return x;
    return graph_add(x->graph, (Node){.op = &expand_op, .parameters = &shape, .inputs = {x}},
                     sizeof shape);
}
