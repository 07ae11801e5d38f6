/* A convolution, or one of its gradients, as a graph of cuDNN's operations. */
#pragma once

#include "inference/cuda/libraries/descriptors.h"
#include "inference/cuda/libraries/trial.h"
#include "inference/ops/ops.h"

typedef struct {
    const Node *node;
    ElementType type; /* of every tensor; weights have their output channel first */
    bool fused;       /* the graph goes on to the node's addend, a bias, and the node's ReLU */
} Layer;

/* All zeros for a slot that the layer does not use. */
Shape layer_shape(Layer layer, Slot slot);

/* The finalized operation graph. */
Descriptor layer_describe(Layer layer, const Card *card, Pool *pool);

/* Names the card's handle in a graph or a plan, unless there is only a description of the card. */
void name_handle(const Card *card, Pool *pool, Descriptor descriptor,
                 cudnnBackendAttributeName_t attribute);
