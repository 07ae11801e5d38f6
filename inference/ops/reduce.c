/* Sums, means and maxima. Each collapses one run of neighbouring axes, so that a kernel has just
 * three loops to write: [outer, length, inner]. */
#include <assert.h>
#include <math.h>

#include "inference/onnx/onnx.h"
#include "inference/ops/ops.h"

enum {
    AXES = 4
};

/* Collapses the axes from `first` to `last`. */
static Reduction reduction_of(Shape shape, int first, int last)
{
    int sizes[AXES] = {shape.n, shape.h, shape.w, shape.c};
    Reduction reduction = {1, 1, 1};
    for (int axis = 0; axis < AXES; axis++) {
        if (axis < first) {
            reduction.outer *= sizes[axis];
        } else if (axis > last) {
            reduction.inner *= sizes[axis];
        } else {
            reduction.length *= sizes[axis];
            sizes[axis] = 1;
        }
    }
    reduction.result = (Shape){sizes[0], sizes[1], sizes[2], sizes[3]};
    return reduction;
}

static Shape reduction_shape(const Node *node)
{
    const Reduction *reduction = node->parameters;
    return reduction->result;
}

static Node *reduce(const Op *op, Reduction reduction, Node *a, Node *b)
{
    Node node = {.op = op, .parameters = &reduction, .inputs = {a, b}};
    return graph_add(a->graph, node, sizeof reduction);
}

/* sum(x), or sum(x * factor) with a second input of the same shape */

static double sum_reference(const Node *node, Operands in, Shape at)
{
    const Reduction *r = node->parameters;
    size_t offset = shape_broadcast_offset(node->shape, at);
    size_t first = offset / r->inner * r->length * r->inner + offset % r->inner;
    double sum = 0;
    for (size_t i = 0; i < r->length; i++) {
        size_t term = first + i * r->inner;
        sum += (double)in[0][term] * (in[1] ? in[1][term] : 1);
    }
    return sum;
}

static void sum_gradient(Node *node, Node *dy, Node *dx[])
{
    Node *x = node->inputs[0], *factor = node->inputs[1];
    dx[0] = factor ? op_multiply(factor, dy) : op_expand(dy, x->shape);
    dx[1] = factor ? op_multiply(x, dy) : NULL;
}

static OnnxValue sum_onnx(Onnx *onnx, const Node *node)
{
    Shape from = node->inputs[0]->shape, to = node->shape;
    bool collapsed[AXES] = {from.n != to.n, from.c != to.c, from.h != to.h, from.w != to.w};
    int64_t axes[AXES];
    size_t count = 0;
    for (int axis = 0; axis < AXES; axis++) {
        if (collapsed[axis])
            axes[count++] = axis;
    }
    OnnxValue x = onnx_input(onnx, node, 0);
    if (node->inputs[1])
        x = ONNX(onnx, "Mul", x, onnx_input(onnx, node, 1));
    return ONNX(onnx, "ReduceSum", x, onnx_integers(onnx, (Integers){axes, count}));
}

const Op sum_op = {"sum", reduction_shape, sum_reference, sum_gradient, .onnx = sum_onnx};

/* The innermost run of axes that `to` collapses. The batch is a run of its own, and comes last, so
 * that the frames can be summed in parallel. */
static Reduction next_reduction(Shape from, Shape to)
{
    int have[AXES] = {from.n, from.h, from.w, from.c}, want[AXES] = {to.n, to.h, to.w, to.c};
    int last = AXES - 1;
    while (last > 0 && have[last] == want[last])
        last--;
    assert(want[last] == 1);
    int first = last;
    while (first > 1 && want[first - 1] == 1)
        first--;
    return reduction_of(from, first, last);
}

Node *op_sum(Node *x, Shape shape)
{
    while (!shape_equal(x->shape, shape))
        x = reduce(&sum_op, next_reduction(x->shape, shape), x, NULL);
    return x;
}

Node *op_sum_products(Node *a, Node *b, Shape shape)
{
    if (!shape_equal(a->shape, b->shape) || shape_equal(a->shape, shape))
        return op_sum(op_multiply(a, b), shape);
    return op_sum(reduce(&sum_op, next_reduction(a->shape, shape), a, b), shape);
}

/* mean_max gives [outer, 2, inner]: the pooling behind an attention gate, in one pass. */

static double mean_max_reference(const Node *node, Operands in, Shape at)
{
    const Reduction *r = node->parameters;
    size_t offset = shape_broadcast_offset(node->shape, at);
    const float *x = in[0] + offset / (2 * r->inner) * r->length * r->inner + offset % r->inner;
    double sum = 0, max = -INFINITY;
    for (size_t i = 0; i < r->length; i++) {
        sum += x[i * r->inner];
        max = fmax(max, x[i * r->inner]);
    }
    return offset / r->inner % 2 ? max : sum / r->length;
}

static void mean_max_gradient(Node *node, Node *dy, Node *dx[])
{
    Node gradient = {.op = &mean_max_gradient_op,
                     .parameters = node->parameters,
                     .inputs = {node->inputs[0], node, dy}};
    dx[0] = graph_add(node->graph, gradient, sizeof(Reduction));
}

static OnnxValue mean_max_onnx(Onnx *onnx, const Node *node)
{
    const Reduction *reduction = node->parameters;
    bool over_pixels = reduction->outer == (size_t)node->shape.n && node->shape.w == 2;
    Integers axes = over_pixels ? INTEGERS(2, 3) : INTEGERS(1);
    OnnxValue x = onnx_input(onnx, node, 0);
    OnnxValue mean = onnx_reduce(onnx, "ReduceMean", x, axes);
    OnnxValue max = onnx_reduce(onnx, "ReduceMax", x, axes);
    OnnxValue both = ONNX(onnx, "Concat", mean, max);
    onnx_set_integer(onnx, "axis", over_pixels ? 3 : 1);
    return both;
}

const Op mean_max_op = {"mean_max", reduction_shape, mean_max_reference, mean_max_gradient,
                        .onnx = mean_max_onnx};

Node *op_mean_max(Node *x, PoolingAxis axis)
{
    Reduction reduction;
    if (axis == OVER_CHANNELS) {
        reduction = reduction_of(x->shape, 3, 3);
        reduction.result.c = 2;
    } else {
        reduction = reduction_of(x->shape, 1, 2);
        reduction.result.w = 2;
    }
    return reduce(&mean_max_op, reduction, x, NULL);
}

/* Inputs: x, mean_max(x), and the gradient of that. Equal maxima share theirs evenly. */
static double mean_max_gradient_reference(const Node *node, Operands in, Shape at)
{
    const Reduction *r = node->parameters;
    size_t offset = shape_broadcast_offset(node->shape, at);
    size_t outer = offset / (r->length * r->inner), inner = offset % r->inner;
    size_t mean_at = 2 * outer * r->inner + inner, max_at = mean_at + r->inner;

    double gradient = (double)in[2][mean_at] / r->length;
    if (in[0][offset] != in[1][max_at])
        return gradient;
    double ties = 0;
    for (size_t i = 0; i < r->length; i++)
        ties += in[0][(outer * r->length + i) * r->inner + inner] == in[1][max_at];
    return gradient + in[2][max_at] / ties;
}

const Op mean_max_gradient_op = {"mean_max_gradient", same_shape, mean_max_gradient_reference,
                                 .fuses_addend = true};
