/* A library multiplies in 16 bits only if both factors are stored so. In training most fp32 factors
 * serve twice: weights on the way forward and back, and the residual stream's gradient in both of a
 * layer's gradients. This pass has each of them rounded once, for all the layers that read it. */
#include "inference/cuda/libraries/port.h"
#include "inference/cuda/passes/passes.h"

enum {
    FACTORS = 2
};

/* A constant is converted as the plan is made, and cuDNN's weights as they are reordered. */
static bool wants_rounded(const Node *node, int input)
{
    if (!suits_libraries(node))
        return false;
    const Node *factor = node->inputs[input];
    bool is_weights = input == 1 && node->op != &convolution_weight_gradient_op;
    return factor->type == TYPE_FLOAT && factor->op != &constant_op &&
           (!is_weights || is_matrix_product(node));
}

/* For each node, the readers that are left once those that want it rounded are taken away. */
static int *count_exact_readers(const Graph *graph)
{
    int *readers = graph_count_readers(graph);
    for (size_t i = 0; i < graph->count; i++) {
        for (int k = 0; k < FACTORS; k++) {
            if (wants_rounded(graph->nodes[i], k))
                readers[graph->nodes[i]->inputs[k]->index]--;
        }
    }
    return readers;
}

static Node *add_copy(Node *node, ElementType type)
{
    Chain chain = {{{FUNCTION_COPY}}, 1};
    Node copy = {.op = &chain_op,
                 .parameters = &chain,
                 .inputs = {node},
                 .shape = node->shape,
                 .type = type};
    return graph_add(node->graph, copy, sizeof chain);
}

/* The nodes are listed anew, with each copy before its first reader. */
void graph_round_factors(Graph *graph, ElementType half)
{
    int *exact_readers = count_exact_readers(graph);
    Node **nodes = graph->nodes, **copies = xcalloc(graph->count, sizeof *copies);
    size_t count = graph->count;
    graph->nodes = NULL;
    graph->count = 0;
    for (size_t i = 0; i < count; i++) {
        for (int k = 0; k < FACTORS; k++) {
            if (!wants_rounded(nodes[i], k))
                continue;
            Node *factor = nodes[i]->inputs[k], **copy = &copies[factor->index];
            if (factor->op == &chain_op && exact_readers[factor->index] == 0)
                factor->type = half;
            else
                nodes[i]->inputs[k] = *copy = *copy ? *copy : add_copy(factor, half);
        }
        APPEND(graph->nodes, graph->count) = nodes[i];
    }
    for (size_t i = 0; i < graph->count; i++)
        graph->nodes[i]->index = i;
    free(exact_readers);
    free(nodes);
    free(copies);
}
