/* The engine that cuDNN runs a graph with. It is the first that the heuristics offer and that suits
 * us. Nothing is timed, so the same card always makes the same choice, and gives the same bits. */
#pragma once

#include "inference/cuda/libraries/draft.h"

typedef struct {
    Draft draft;
    ElementType type; /* that it multiplies in */
    bool may_compile; /* its kernel, which delays the start */

    Descriptor plan;
    size_t workspace; /* bytes */
} Engine;

/* Fills in the last two fields from the others. False, with nothing to free, if none suits. */
bool engine_find(Engine *engine, Card *card);
void engine_free(Engine *engine);

cudnnStatus_t engine_enqueue(const Engine *engine, const Card *card, cudaStream_t stream,
                             void *const addresses[SLOTS]);
