/* The CUDA back end's own passes. A launch costs about as much as a small layer's work, and larger
 * layers are bound by memory, so these make launches fewer and tensors smaller. */
#pragma once

#include "inference/cuda/kernels/chain.h"
#include "inference/ops/ops.h"

/* chains.c. Turns every function of single elements into a chain, and joins neighbouring chains.
 * A chain starts from its first input, and each binary link takes the next. */

typedef struct {
    Link links[MAX_LINKS];
    int length;
} Chain;

extern const Op chain_op;

void graph_chain(Graph *graph);

/* storage.c. Keeps feature maps, and their gradients, in 16 bits. */
void graph_store_maps_as(Graph *graph, ElementType half);
