/* Where a stage of attention finds its tensors, for our own kernels and for cuDNN's.
 *
 * Attention to a source has two gradient nodes, which come of the same work. They share a stage,
 * and one that nobody wants goes into the scratch. */
#pragma once

#include "inference/cuda/kernel.h"
#include "inference/cuda/kernels/attention.h"

enum {
    ATTENDED = 2 /* the queries' tensor, and the source */
};

typedef struct {
    struct {
        Spot spot;
        bool in_scratch; /* at the spot's offset */
    } gradients[ATTENDED];
    size_t expected; /* its offset in the scratch */
} Attending;

bool attending_continues(Node *const row[], size_t length);
Attending attending_plan(Stage *stage);
AttentionArguments attending_arguments(const Attending *attending, const Call *call);
