/* An addition or a ReLU on its own costs a trip through memory; done by the op before it, while
 * the result is still in a register, it is free. That covers residual connections, the top-down
 * path of a decoder, and most of the sums where gradients meet. */
#include "inference/ops/ops.h"
#include "inference/passes/passes.h"

typedef struct {
    const int *readers;
    size_t last_write; /* the index of the latest write to state */
} Fusion;

/* Fusing delays the producer to its reader's place, which must not carry it past a write. */
static bool can_move(const Fusion *fusion, const Node *producer)
{
    return fusion->readers[producer->index] == 1 && producer->index > fusion->last_write &&
           !producer->rectify;
}

static void fuse_relu(const Fusion *fusion, Node *relu)
{
    const Node *producer = relu->inputs[0];
    if (producer->op->fuses_relu && can_move(fusion, producer)) {
        node_become(relu, producer);
        relu->rectify = true;
    }
}

static bool takes_addend(const Fusion *fusion, const Node *producer)
{
    return producer->op->fuses_addend && !producer->inputs[ADDEND] && can_move(fusion, producer);
}

static void fuse_add(const Fusion *fusion, Node *add)
{
    Node *a = add->inputs[0], *b = add->inputs[1];
    if (!shape_equal(a->shape, b->shape))
        return;

    /* The later of the two is tried first, because its inputs are then kept no longer. */
    Node *producer = a->index > b->index ? a : b;
    if (!takes_addend(fusion, producer))
        producer = producer == a ? b : a;
    if (takes_addend(fusion, producer)) {
        node_become(add, producer);
        add->inputs[ADDEND] = producer == a ? b : a;
    }
}

void graph_fuse(Graph *graph)
{
    graph_prune(graph);
    int *readers = graph_count_readers(graph);
    Fusion fusion = {readers};
    for (size_t i = 0; i < graph->count; i++) {
        Node *node = graph->nodes[i];
        if (node->op->writes_state)
            fusion.last_write = i;
        else if (node->op == &relu_op)
            fuse_relu(&fusion, node);
        else if (node->op == &add_op)
            fuse_add(&fusion, node);
    }
    free(readers);
    graph_prune(graph);
}
