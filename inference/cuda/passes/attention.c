/* Attention's gradient can work out any tile of P by itself, if it knows what each query's
 * exponentials add up to. So the way forward leaves that for it, beside the result. */
#include <assert.h>

#include "inference/cuda/passes/passes.h"
#include "inference/passes/passes.h"

/* A leaf without values: memory in the workspace, which its first reader fills. */
static const Op room_op = {.name = "room"};

static bool is_forward_of(const Node *node, const Node *gradient)
{
    const Attention *theirs = node->parameters, *ours = gradient->parameters;
    return node->op == &attention_op && node->inputs[0] == gradient->inputs[0] &&
           node->inputs[1] == gradient->inputs[1] && theirs->heads == ours->heads;
}

static Node *find_forward(const Node *gradient)
{
    size_t index = gradient->index;
    while (!is_forward_of(gradient->graph->nodes[index], gradient)) {
        assert(index > 0);
        index--;
    }
    return gradient->graph->nodes[index];
}

static void link_gradient(const Movement *movement, Node *node)
{
    (void)movement;
    if (node->op != &attention_gradient_op)
        return;
    const Attention *attention = node->parameters;
    Node *forward = find_forward(node), **log_totals = &forward->inputs[ATTENTION_LOG_TOTALS];
    Shape shape = {node->shape.n, attention->heads, attention->rows[QUERIES].count, 1};
    if (!*log_totals)
        *log_totals = graph_add(node->graph, (Node){.op = &room_op, .shape = shape}, 0);
    node->inputs[ATTENTION_Y] = forward;
    node->inputs[ATTENTION_LOG_TOTALS] = *log_totals;
}

void graph_link_attention(Graph *graph)
{
    graph_rewrite(graph, link_gradient);
}
