/* Tensor cores take 16-bit maps, and every other layer then moves half the bytes. Kernels still
 * compute in fp32. Whatever is small or delicate is stored that way too: state and its gradients,
 * statistics, pooled vectors, and maps of a few channels, such as gates, logits and losses. */
#include "inference/cuda/passes/passes.h"

/* Whether the node has a value for each pixel of each frame. Weights have the shape of that too, so
 * it is a matter of descent. */
static bool is_map(const Node *node, const bool *maps)
{
    if (node->shape.h == 1 || node->op == &convolution_weight_gradient_op)
        return false;
    bool from_map = node->op == &input_op || node->type == TYPE_BYTE;
    for (int k = 0; k < MAX_INPUTS; k++)
        from_map |= node->inputs[k] && maps[node->inputs[k]->index];
    return from_map;
}

void graph_store_maps_as(Graph *graph, ElementType half)
{
    /* Gradients are too small for fp16's range. */
    if (half == TYPE_FP16 && graph_writes_state(graph))
        return;

    bool *maps = xcalloc(graph->count, sizeof *maps);
    for (size_t i = 0; i < graph->count; i++) {
        Node *node = graph->nodes[i];
        maps[i] = is_map(node, maps);
        if (maps[i] && node->shape.c % CHANNEL_MULTIPLE == 0 && !node_is_leaf(node) &&
            !node->op->writes_state && !graph_is_output(graph, node))
            node->type = half;
    }
    free(maps);
}
