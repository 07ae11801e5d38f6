/* bf16 doubles the rate of multiply-adds, and nearly all of those are in dense convolutions and
 * attention. So only their factors are rounded. Tensors stay fp32 in memory, and with them every
 * sum, norm, gate and loss; no other kernel needs a second form. int8 doubles the rate again, and
 * is kept to linear layers, where each pixel can have a scale of its own. */
#include "inference/ops/int8.h"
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

void graph_use_bf16(Graph *graph)
{
    for (size_t i = 0; i < graph->count; i++)
        graph->nodes[i]->bf16 = gains_from_bf16(graph->nodes[i]);
}

enum {
    MIN_INT8_CHANNELS = 128, /* with fewer, scaling costs most of what the product saves */
    MAX_INT8_INPUTS = 65536, /* with more, a sum could pass 32 bits */
    MIN_INT8_PIXELS = 16,    /* of a frame; spares the gates, where nothing averages errors out */
};

static bool gains_from_int8(const Node *node)
{
    if (!node_is_linear_layer(node) || node->outliers || node->inputs[1]->op != &constant_op)
        return false;
    Shape in = node->inputs[0]->shape;
    return in.c >= MIN_INT8_CHANNELS && node->shape.c >= MIN_INT8_CHANNELS &&
           in.c <= MAX_INT8_INPUTS && in.c % INT8_CHANNEL_MULTIPLE == 0 &&
           in.h * in.w >= MIN_INT8_PIXELS;
}

void graph_use_int8(Graph *graph)
{
    for (size_t i = 0; i < graph->count; i++) {
        Node *node = graph->nodes[i];
        node->int8 = gains_from_int8(node);
        node->bf16 &= !node->int8;
    }
}
