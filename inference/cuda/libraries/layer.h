/* A convolution, or one of its gradients, as a graph of cuDNN's operations. */
#pragma once

#include "inference/cuda/libraries/draft.h"
#include "inference/ops/ops.h"

typedef struct {
    const Node *node;
    ElementType type; /* of every tensor; weights have their output channel first */
    bool fused;       /* the graph goes on to the node's addend, a bias, and the node's ReLU */
} Layer;

void layer_describe(Layer layer, Draft *draft);
