/* Tensor cores take 16-bit maps, and every other layer then moves half the bytes. Kernels still
 * compute in fp32. Whatever is small or delicate is stored that way too: state and its gradients,
 * statistics, pooled vectors, and maps of a few channels, such as gates, logits and losses.
 *
 * So is a transformer's residual stream, and its gradient. Dozens of branches are added to it, most
 * of them too faint for 16 bits to keep, and no norm holds it within fp16's range. */
#include "inference/cuda/libraries/port.h"
#include "inference/cuda/passes/passes.h"

typedef struct {
    bool is_map, in_stream;
} Nature;

static bool rearranges(const Node *node)
{
    const Op *op = node->op;
    return op == &crop_op || op == &pad_op || op == &join_op || op == &regrid_op;
}

/* Tokens are a map of one row, but so are many summaries of a map. */
static bool stays_a_map(const Node *node, const Node *map)
{
    Shape from = map->shape, to = node->shape;
    return to.n == from.n && (to.h > 1 || rearranges(node) || (from.h == 1 && to.w == from.w));
}

/* Whether the node has a value for each pixel of each frame. Weights have the shape of that too, so
 * it is a matter of descent. */
static bool is_map(const Node *node, const Nature *natures)
{
    if (is_pooled(node->shape) || node->op == &convolution_weight_gradient_op)
        return false;
    bool from_map = node->op == &input_op || node->type == TYPE_BYTE;
    for (int k = 0; k < MAX_INPUTS; k++) {
        const Node *input = node->inputs[k];
        from_map |= input && natures[input->index].is_map && stays_a_map(node, input);
    }
    return from_map;
}

/* Whether the input's values go on into the node, moved or added to but not otherwise changed.
 * Some of a pixel's channels, such as the queries that VGGT normalises, are no stream. */
static bool carries(const Node *node, int input)
{
    const Node *from = node->inputs[input];
    return from && (input == ADDEND || (rearranges(node) && node->shape.c >= from->shape.c));
}

/* The stream is what a layer norm reads, and gives a gradient to; and all that carries those. */
static void find_stream(const Graph *graph, Nature *natures)
{
    for (size_t i = graph->count; i-- > 0;) {
        const Node *node = graph->nodes[i];
        natures[i].in_stream |= node->op == &layer_norm_input_gradient_op;
        if (node->op == &layer_norm_op)
            natures[node->inputs[0]->index].in_stream = true;
        for (int k = 0; k < MAX_INPUTS && natures[i].in_stream; k++) {
            if (carries(node, k))
                natures[node->inputs[k]->index].in_stream = true;
        }
    }
    for (size_t i = 0; i < graph->count; i++) {
        const Node *node = graph->nodes[i];
        for (int k = 0; k < MAX_INPUTS; k++)
            natures[i].in_stream |= carries(node, k) && natures[node->inputs[k]->index].in_stream;
    }
}

void graph_store_maps_as(Graph *graph, ElementType half)
{
    Nature *natures = xcalloc(graph->count, sizeof *natures);
    find_stream(graph, natures);
    for (size_t i = 0; i < graph->count; i++) {
        Node *node = graph->nodes[i];
        natures[i].is_map = is_map(node, natures);
        if (natures[i].is_map && !natures[i].in_stream && node->shape.c % CHANNEL_MULTIPLE == 0 &&
            !node_is_leaf(node) && !node->op->writes_state && !graph_is_output(graph, node))
            node->type = half;
    }
    free(natures);
}
