/* Constant folding, and its most valuable special case: a norm with fixed statistics is a scale and
 * a shift for each channel, which the convolution before it can take into its weights and bias. */
#include "inference/ops/ops.h"
#include "inference/passes/passes.h"

static bool is_constant(const Node *node)
{
    return node->op == &constant_op;
}

/* Whether every input from `first` on is constant or left out. */
static bool has_constant_inputs(const Node *node, int first)
{
    for (int k = first; k < MAX_INPUTS; k++) {
        if (node->inputs[k] && !is_constant(node->inputs[k]))
            return false;
    }
    return true;
}

static void fold_constant(Node *node, void evaluate(const Node *, Operands, float *))
{
    const float *in[MAX_INPUTS];
    for (int k = 0; k < MAX_INPUTS; k++)
        in[k] = node->inputs[k] ? node->inputs[k]->values : NULL;
    Node *constant = graph_constant(node->graph, node->shape, NULL);
    evaluate(node, in, constant->values);
    node_become(node, constant);
}

static void fold_norm(Node *norm, const Node *convolution)
{
    Graph *graph = norm->graph;
    const Node *old_weights = convolution->inputs[1], *old_bias = convolution->inputs[2];
    int channels = norm->shape.c;
    Node *weights = graph_constant(graph, old_weights->shape, old_weights->values);
    Node *bias = graph_constant(graph, (Shape){1, 1, 1, channels}, NULL);

    float *scales = xmalloc(channels * sizeof *scales);
    for (int c = 0; c < channels; c++) {
        ChannelNorm by =
            channel_norm(norm->inputs[1]->values, norm->inputs[2]->values, channels, c);
        scales[c] = by.scale;
        bias->values[c] = by.shift + (old_bias ? old_bias->values[c] * by.scale : 0);
    }
    for (size_t row = 0; row < shape_pixels(weights->shape); row++) {
        for (int c = 0; c < channels; c++)
            weights->values[row * channels + c] *= scales[c];
    }
    free(scales);

    Node folded = *convolution;
    folded.inputs[1] = weights;
    folded.inputs[2] = bias;
    folded.rectify = ((const BatchNorm *)norm->parameters)->relu;
    node_become(norm, &folded);
}

static bool is_foldable_norm(const Node *node, const int *readers)
{
    if (node->op != &batch_norm_op || !has_constant_inputs(node, 1))
        return false;
    const Node *before = node->inputs[0];
    return before->op == &convolution_op && readers[before->index] == 1 && !before->rectify &&
           has_constant_inputs(before, 1);
}

void graph_fold(Graph *graph, void evaluate(const Node *node, Operands in, float *out))
{
    graph_prune(graph);
    bool state_is_constant = !graph_writes_state(graph);
    int *readers = graph_count_readers(graph);
    for (size_t i = 0, count = graph->count; i < count; i++) {
        Node *node = graph->nodes[i];
        if (node->op == &state_op && state_is_constant)
            node->op = &constant_op;
        else if (!node_is_leaf(node) && has_constant_inputs(node, 0))
            fold_constant(node, evaluate);
        else if (is_foldable_norm(node, readers))
            fold_norm(node, node->inputs[0]);
    }
    free(readers);
    graph_prune(graph);
}
