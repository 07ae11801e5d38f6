/* bf16 doubles the rate of multiply-adds, and nearly all of those are in dense convolutions and
 * attention. So only their factors are rounded. Tensors stay fp32 in memory, and with them every
 * sum, norm, gate and loss; no other kernel needs a second form. */
#include "inference/ops/ops.h"
#include "inference/passes/passes.h"

/* A narrower layer is bound by memory, so rounding would lose accuracy and gain nothing. That
 * spares the image itself, the logits and the gates. */
enum {
    MIN_CHANNELS = 16
};

static bool gains_from_bf16(const Node *node)
{
    const Convolution *conv = node_convolution(node);
    if (conv)
        return !conv->depthwise && conv->input.c >= MIN_CHANNELS && conv->output.c >= MIN_CHANNELS;
    return node->op == &attention_op || node->op == &attention_gradient_op;
}

void graph_set_precision(Graph *graph, Precision precision)
{
    for (size_t i = 0; i < graph->count; i++)
        graph->nodes[i]->bf16 = precision == PRECISION_BF16 && gains_from_bf16(graph->nodes[i]);
}
