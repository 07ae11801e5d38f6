/* Reverse-mode differentiation as a rewrite: walking back from the loss, each op's rule adds the
 * nodes that compute its inputs' gradients, and gradients that meet are added. The result is an
 * ordinary graph, which the other passes and every back end treat like any other. */
#include <assert.h>

#include "inference/ops/ops.h"
#include "inference/passes/passes.h"

/* Only these need a gradient, which is how frozen branches come to cost nothing. */
static bool *find_dependents(const Graph *graph, Node *const variables[], size_t count)
{
    bool *depends = xcalloc(graph->count, sizeof *depends);
    for (size_t i = 0; i < count; i++)
        depends[variables[i]->index] = true;
    for (size_t i = 0; i < graph->count; i++) {
        const Node *node = graph->nodes[i];
        for (int k = 0; node->op->gradient && k < MAX_INPUTS; k++)
            depends[i] |= node->inputs[k] && depends[node->inputs[k]->index];
    }
    return depends;
}

static void propagate(Node *node, const bool *depends, Node **gradient_of)
{
    assert(!node->inputs[ADDEND] && !node->rectify); /* fusion comes later */
    Node *dx[MAX_INPUTS] = {0};
    node->op->gradient(node, gradient_of[node->index], dx);
    for (int k = 0; k < MAX_INPUTS; k++) {
        const Node *input = node->inputs[k];
        if (!input || !dx[k] || !depends[input->index])
            continue;
        assert(shape_equal(dx[k]->shape, input->shape));
        Node **sum = &gradient_of[input->index];
        *sum = *sum ? op_add(*sum, dx[k]) : dx[k];
    }
}

void graph_differentiate(Node *loss, Node *const variables[], size_t count, Node *gradients[])
{
    assert(shape_size(loss->shape) == 1);
    Graph *graph = loss->graph;
    bool *depends = find_dependents(graph, variables, count);
    Node **gradient_of = xcalloc(graph->count, sizeof *gradient_of);

    gradient_of[loss->index] = graph_scalar(graph, 1);
    for (size_t i = loss->index + 1; i-- > 0;) {
        if (gradient_of[i] && graph->nodes[i]->op->gradient)
            propagate(graph->nodes[i], depends, gradient_of);
    }
    for (size_t i = 0; i < count; i++)
        gradients[i] = gradient_of[variables[i]->index];
    free(gradient_of);
    free(depends);
}
