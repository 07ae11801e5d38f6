/* An addition or a ReLU on its own costs a trip through memory; done by the op before it, while
 * the result is still in a register, it is free. That covers residual connections, the top-down
 * path of a decoder, and most of the sums where gradients meet. */
#include "inference/ops/ops.h"
#include "inference/passes/passes.h"

static bool can_move(const Movement *movement, const Node *producer)
{
    return movement_allows(movement, producer) && !producer->rectify && !producer->gelu;
}

static void fuse_relu(const Movement *movement, Node *relu)
{
    const Node *producer = relu->inputs[0];
    if (producer->op->fuses_relu && can_move(movement, producer)) {
        node_become(relu, producer);
        relu->rectify = true;
    }
}

static bool takes_addend(const Movement *movement, const Node *producer)
{
    return producer->op->fuses_addend && !producer->inputs[ADDEND] && can_move(movement, producer);
}

static void fuse_add(const Movement *movement, Node *add)
{
    Node *a = add->inputs[0], *b = add->inputs[1];
    if (!shape_equal(a->shape, b->shape))
        return;

    /* The later of the two is tried first, because its inputs are then kept no longer. */
    Node *producer = a->index > b->index ? a : b;
    if (!takes_addend(movement, producer))
        producer = producer == a ? b : a;
    if (takes_addend(movement, producer)) {
        node_become(add, producer);
        add->inputs[ADDEND] = producer == a ? b : a;
    }
}

static void fuse_node(const Movement *movement, Node *node)
{
    if (node->op == &relu_op)
        fuse_relu(movement, node);
    else if (node->op == &add_op)
        fuse_add(movement, node);
}

void graph_fuse(Graph *graph)
{
    graph_rewrite(graph, fuse_node);
}

static void fuse_gelu(const Movement *movement, Node *gelu)
{
    const Node *producer = gelu->inputs[0];
    if (gelu->op == &gelu_op && node_is_linear_layer(producer) && can_move(movement, producer)) {
        node_become(gelu, producer);
        gelu->gelu = true;
    }
}

void graph_fuse_gelu(Graph *graph)
{
    graph_rewrite(graph, fuse_gelu);
}
