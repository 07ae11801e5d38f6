/* What is done to a graph between writing and running it, a file each. */
#pragma once

#include "inference/graph/op.h"

/* autodiff.c. Adds the gradient of a scalar loss with respect to each variable; NULL for one that
 * the loss does not depend on. */
void graph_differentiate(Node *loss, Node *const variables[], size_t count, Node *gradients[]);

/* fold.c. Computes now what never changes, and folds constant norms into convolutions. State counts
 * as constant in a graph that writes none. `evaluate` is node_evaluate(), or a faster equal. */
void graph_fold(Graph *graph, void evaluate(const Node *node, Operands in, float *out));

/* rewrite.c. Offers each node in turn to a function that may make it take over its producers. */

typedef struct {
    const int *readers;
    size_t last_write; /* the index of the latest write to state */
} Movement;

void graph_rewrite(Graph *graph, void rewrite(const Movement *movement, Node *node));

/* Whether the producer can be delayed to its one reader's place, with no write on the way. */
bool movement_allows(const Movement *movement, const Node *producer);

/* fuse.c. Moves additions and ReLUs into the op before them. */
void graph_fuse(Graph *graph);

/* Moves GELUs into the linear layer before them, for a back end whose kernels honour `gelu`. */
void graph_fuse_gelu(Graph *graph);

/* precision.c. Each marks the nodes that gain by its precision; int8 takes over from bf16. */
void graph_use_bf16(Graph *graph);
void graph_use_int8(Graph *graph);

/* layout.c. Where each tensor lives in one block of memory. */

typedef struct {
    size_t *offsets; /* by node index; the caller frees it */
    size_t size;
} Layout;

Layout graph_lay_out(const Graph *graph);

/* Constants, state and writes to state have their values outside that block. NULL for the rest. */
float *node_own_values(const Node *node);
