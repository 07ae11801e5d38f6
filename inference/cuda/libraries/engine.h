/* The engine that cuDNN runs a layer with. It is the first that the heuristics offer and that suits
 * us. Nothing is timed, so the same card always makes the same choice, and gives the same bits. */
#pragma once

#include "inference/cuda/libraries/layer.h"

typedef struct {
    Layer layer;
    Pool pool;
    Descriptor plan;
    size_t workspace; /* bytes */
} Engine;

/* False, with nothing to free, if none suits. */
bool engine_find(Engine *engine, Layer layer, Card *card);
void engine_free(Engine *engine);

cudnnStatus_t engine_enqueue(const Engine *engine, const Card *card, cudaStream_t stream,
                             void *const addresses[SLOTS]);
