#include "inference/graph/graph.h"

#include <assert.h>
#include <string.h>

#include "inference/graph/op.h"

Graph *graph_create(void)
{
    return xcalloc(1, sizeof(Graph));
}

void graph_free(Graph *graph)
{
    if (!graph)
        return;
    arena_free(&graph->arena);
    arena_free(&graph->constants);
    free(graph->nodes);
    free(graph->outputs);
    free(graph);
}

static void *keep(Graph *graph, const void *data, size_t size)
{
    return memcpy(arena_alloc(&graph->arena, size), data, size);
}

static const char *keep_text(Graph *graph, const char *text)
{
    return keep(graph, text, strlen(text) + 1);
}

Node *graph_add(Graph *graph, Node prototype, size_t parameters_size)
{
    Node *node = keep(graph, &prototype, sizeof prototype);
    node->graph = graph;
    node->index = graph->count;
    if (node->parameters)
        node->parameters = keep(graph, node->parameters, parameters_size);
    if (node->op->shape)
        node->shape = node->op->shape(node);
    assert(node->shape.n > 0 && node->shape.h > 0 && node->shape.w > 0 && node->shape.c > 0);
    assert(!node->op->writes_state || node->inputs[0]->op == &state_op);
    APPEND(graph->nodes, graph->count) = node;
    return node;
}

Node *graph_input(Graph *graph, const char *name, Shape shape, ElementType type)
{
    return node_name(graph_add(graph, (Node){.op = &input_op, .shape = shape, .type = type}, 0),
                     name);
}

Node *graph_constant(Graph *graph, Shape shape, const float *values)
{
    Node *node = graph_add(graph, (Node){.op = &constant_op, .shape = shape}, 0);
    node->values = arena_alloc(&graph->constants, node_bytes(node));
    if (values)
        memcpy(node->values, values, node_bytes(node));
    return node;
}

Node *graph_scalar(Graph *graph, float value)
{
    return graph_constant(graph, (Shape){1, 1, 1, 1}, &value);
}

Node *graph_state(Graph *graph, Tensor *tensor)
{
    for (size_t i = 0; i < graph->count; i++) {
        if (graph->nodes[i]->values == tensor->values)
            return graph->nodes[i];
    }
    Node leaf = {.op = &state_op, .shape = tensor->shape, .values = tensor->values};
    return node_name(graph_add(graph, leaf, 0), tensor->name);
}

void graph_output(Graph *graph, const char *name, Node *node)
{
    Output output = {keep_text(graph, name), node};
    APPEND(graph->outputs, graph->output_count) = output;
}

Node *node_name(Node *node, const char *name)
{
    node->name = keep_text(node->graph, name);
    return node;
}

Node *graph_find(const Graph *graph, const char *name)
{
    for (size_t i = 0; i < graph->output_count; i++) {
        if (strcmp(graph->outputs[i].name, name) == 0)
            return graph->outputs[i].node;
    }
    for (size_t i = 0; i < graph->count; i++) {
        if (graph->nodes[i]->name && strcmp(graph->nodes[i]->name, name) == 0)
            return graph->nodes[i];
    }
    return NULL;
}

void node_become(Node *node, const Node *source)
{
    assert(shape_equal(node->shape, source->shape));
    Node replacement = *source;
    replacement.index = node->index;
    replacement.name = node->name;
    *node = replacement;
}

static bool *find_live_nodes(const Graph *graph)
{
    bool *live = xcalloc(graph->count, sizeof *live);
    for (size_t i = 0; i < graph->output_count; i++)
        live[graph->outputs[i].node->index] = true;
    for (size_t i = graph->count; i-- > 0;) {
        const Node *node = graph->nodes[i];
        live[i] |= node->op->writes_state || node->op == &input_op;
        for (int k = 0; live[i] && k < MAX_INPUTS; k++) {
            if (node->inputs[k])
                live[node->inputs[k]->index] = true;
        }
    }
    return live;
}

void graph_prune(Graph *graph)
{
    bool *live = find_live_nodes(graph);
    Node **kept = NULL;
    size_t count = 0;
    for (int leaves = 1; leaves >= 0; leaves--) {
        for (size_t i = 0; i < graph->count; i++) {
            Node *node = graph->nodes[i];
            if (live[i] && node_is_leaf(node) == leaves) {
                node->index = count;
                APPEND(kept, count) = node;
            }
        }
    }
    free(live);
    free(graph->nodes);
    graph->nodes = kept;
    graph->count = count;
}

int *graph_count_readers(const Graph *graph)
{
    int *readers = xcalloc(graph->count, sizeof *readers);
    for (size_t i = 0; i < graph->output_count; i++)
        readers[graph->outputs[i].node->index]++;
    for (size_t i = 0; i < graph->count; i++) {
        for (int k = 0; k < MAX_INPUTS; k++) {
            if (graph->nodes[i]->inputs[k])
                readers[graph->nodes[i]->inputs[k]->index]++;
        }
    }
    return readers;
}

bool graph_is_output(const Graph *graph, const Node *node)
{
    for (size_t i = 0; i < graph->output_count; i++) {
        if (graph->outputs[i].node == node)
            return true;
    }
    return false;
}

bool graph_writes_state(const Graph *graph)
{
    for (size_t i = 0; i < graph->count; i++) {
        if (graph->nodes[i]->op->writes_state)
            return true;
    }
    return false;
}

double graph_multiply_adds(const Graph *graph)
{
    double total = 0;
    for (size_t i = 0; i < graph->count; i++) {
        const Node *node = graph->nodes[i];
        if (node->op->multiply_adds)
            total += node->op->multiply_adds(node);
    }
    return total;
}

void graph_dump(const Graph *graph, FILE *stream)
{
    for (size_t i = 0; i < graph->count; i++) {
        const Node *node = graph->nodes[i];
        Shape shape = node->shape;
        fprintf(stream, "%%%zu [%d,%d,%d,%d] = %s", i, shape.n, shape.h, shape.w, shape.c,
                node->op->name);
        for (int k = 0; k < MAX_INPUTS; k++) {
            if (node->inputs[k])
                fprintf(stream, " %s%%%zu", k == ADDEND ? "+" : "", node->inputs[k]->index);
        }
        fprintf(stream, "%s%s%s%s%s%s\n", node->rectify ? " relu" : "", node->gelu ? " gelu" : "",
                node->bf16 ? " bf16" : "", node->int8 ? " int8" : "", node->name ? " # " : "",
                node->name ? node->name : "");
    }
}
