#include "tests/unit/interpreter.h"

#include <math.h>

#include "inference/graph/op.h"

Interpreter interpreter_create(Graph *graph)
{
    graph_prune(graph);
    Interpreter interpreter = {graph, xcalloc(graph->count, sizeof *interpreter.values)};
    for (size_t i = 0; i < graph->count; i++) {
        const Node *node = graph->nodes[i];
        interpreter.values[i] =
            node->values ? node->values : arena_alloc(&graph->arena, node_bytes(node));
    }
    return interpreter;
}

void interpreter_free(Interpreter *interpreter)
{
    graph_free(interpreter->graph);
    free(interpreter->values);
}

float *interpreter_values(const Interpreter *interpreter, const char *name)
{
    return interpreter->values[graph_find(interpreter->graph, name)->index];
}

void interpreter_run(const Interpreter *interpreter)
{
    for (size_t i = 0; i < interpreter->graph->count; i++) {
        const Node *node = interpreter->graph->nodes[i];
        if (node_is_leaf(node))
            continue;
        const float *in[MAX_INPUTS];
        for (int k = 0; k < MAX_INPUTS; k++)
            in[k] = node->inputs[k] ? interpreter->values[node->inputs[k]->index] : NULL;
        node_evaluate(node, in, interpreter->values[i]);
    }
}

double relative_error(const float *actual, const float *expected, size_t count)
{
    double difference = 0, scale = 0;
    for (size_t i = 0; i < count; i++) {
        if (!isfinite(actual[i]) || !isfinite(expected[i]))
            return INFINITY;
        difference = fmax(difference, fabs((double)actual[i] - expected[i]));
        scale = fmax(scale, fabsf(expected[i]));
    }
    return difference == 0 ? 0 : difference / scale;
}
