/* A static graph: nodes in the order they run, each with one output of a fixed shape.
 *
 * A model is written once, as calls that add nodes (ops/ops.h). Gradients, the inference plan,
 * costs and the ONNX form are all derived from that. Shapes come from our own code, so a mismatch
 * asserts. */
#pragma once

#include <stdio.h>

#include "base/arena.h"
#include "inference/device.h"
#include "inference/graph/element.h"
#include "inference/graph/state.h"

typedef struct Graph Graph;
typedef struct Node Node;
typedef struct Op Op;

enum {
    ADDEND = 5, /* the input that fusion adds to an op's result; the op's own come before it */
    MAX_INPUTS,
};

struct Node {
    Graph *graph;
    size_t index; /* in graph->nodes */
    const char *name;

    const Op *op;
    const void *parameters;   /* the op's own struct */
    Node *inputs[MAX_INPUTS]; /* NULL where an optional one is left out */
    Shape shape;
    ElementType type;

    float *values;   /* of a constant or of state */
    bool rectify;    /* by fusion: the result is max(0, op(...) + addend) */
    bool gelu;       /* likewise, but only by the CPU's own fusion */
    bool bf16, int8; /* by the precision pass: how the factors of its products are rounded */
    bool outliers;   /* by the model: 8 bits would lose too much of its input */
};

typedef struct {
    const char *name;
    Node *node;
} Output;

struct Graph {
    Node **nodes;
    size_t count;
    Output *outputs;
    size_t output_count;
    Arena arena;     /* nodes, names and parameters */
    Arena constants; /* their values */
};

Graph *graph_create(void);
void graph_free(Graph *graph);

/* Copies the prototype and its parameters, and works out its shape. For ops' builders. */
Node *graph_add(Graph *graph, Node prototype, size_t parameters_size);

/* Leaves. A constant copies its values, or starts as zeros if they are NULL. A tensor of state has
 * one node, however often it is asked for, which stands for its value before any write. */
Node *graph_input(Graph *graph, const char *name, Shape shape, ElementType type);
Node *graph_constant(Graph *graph, Shape shape, const float *values);
Node *graph_scalar(Graph *graph, float value);
Node *graph_state(Graph *graph, Tensor *tensor);

void graph_output(Graph *graph, const char *name, Node *node);

/* Labels a node for graph_find and graph_dump, and returns it. */
Node *node_name(Node *node, const char *name);

/* An output, or else a node, by name; NULL if there is none. */
Node *graph_find(const Graph *graph, const char *name);

/* For passes: `node` keeps its place, name and readers, but now computes what `source` does. */
void node_become(Node *node, const Node *source);

/* Drops what leads to no output and no write, and moves the leaves to the front. Inputs stay. */
void graph_prune(Graph *graph);

/* How many inputs and outputs refer to each node, by index. The caller frees it. */
int *graph_count_readers(const Graph *graph);

bool graph_is_output(const Graph *graph, const Node *node);
bool graph_writes_state(const Graph *graph);
double graph_multiply_adds(const Graph *graph);
void graph_dump(const Graph *graph, FILE *stream);

static inline size_t node_bytes(const Node *node)
{
    return shape_size(node->shape) * element_size(node->type);
}
