/* After its pooling, an attention gate is a few tiny layers and a product: three or four launches
 * for next to no work. Where nothing else reads what lies between, they become one. */
#include "base/numbers.h"
#include "inference/cuda/passes/passes.h"
#include "inference/passes/passes.h"

const Op spatial_gate_op = {.name = "spatial_gate"};
const Op channel_gate_op = {.name = "channel_gate"};

static bool is_inner(const Movement *movement, const Node *node, const Op *op)
{
    return node->op == op && !node->inputs[ADDEND] && movement_allows(movement, node);
}

/* A convolution without bias, whose result is as large as its input. */
static bool is_layer(const Movement *movement, const Node *node, Shape weights, bool rectify)
{
    const Convolution *conv = node->parameters;
    return is_inner(movement, node, &convolution_op) && shape_equal(conv->weights, weights) &&
           conv->input.c == weights.w && conv->stride == 1 && conv->padding == weights.n / 2 &&
           !node->inputs[2] && node->rectify == rectify;
}

static bool find_spatial_gate(const Movement *movement, const Node *score, Node *gate)
{
    Shape x = gate->shape;
    if (!shape_equal(score->shape, (Shape){x.n, x.h, x.w, 1}) ||
        !is_layer(movement, score, (Shape){GATE_WINDOW, GATE_WINDOW, 2, 1}, false))
        return false;
    gate->op = &spatial_gate_op;
    gate->inputs[1] = score->inputs[0];
    gate->inputs[2] = score->inputs[1];
    return true;
}

static bool find_channel_gate(const Movement *movement, const Node *score, Node *gate)
{
    Shape x = gate->shape;
    if (!shape_equal(score->shape, (Shape){x.n, 1, 1, x.c}) ||
        !is_inner(movement, score, &sum_op) || score->inputs[1])
        return false;
    const Node *excited = score->inputs[0], *squeezed = excited->inputs[0];
    if (!squeezed || !shape_equal(excited->shape, (Shape){x.n, 1, 2, x.c}))
        return false;
    int hidden = squeezed->shape.c;
    if (max_int(x.c, hidden) > MAX_GATE_CHANNELS ||
        !is_layer(movement, excited, (Shape){1, 1, hidden, x.c}, false) ||
        !is_layer(movement, squeezed, (Shape){1, 1, x.c, hidden}, true))
        return false;
    gate->op = &channel_gate_op;
    gate->inputs[1] = squeezed->inputs[0];
    gate->inputs[2] = squeezed->inputs[1];
    gate->inputs[3] = excited->inputs[1];
    return true;
}

static void fuse_gate(const Movement *movement, Node *node)
{
    if (node->op != &multiply_op || !shape_equal(node->inputs[0]->shape, node->shape) ||
        !is_inner(movement, node->inputs[1], &sigmoid_op))
        return;
    const Node *score = node->inputs[1]->inputs[0];
    if (!find_spatial_gate(movement, score, node))
        find_channel_gate(movement, score, node);
}

void graph_fuse_gates(Graph *graph)
{
    graph_rewrite(graph, fuse_gate);
}
