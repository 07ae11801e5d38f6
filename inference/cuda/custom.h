/* A node that brings its own kernel: how other folders put work of theirs into a card's recording.
 * It has no reference and no gradient, and the passes leave it alone. */
#pragma once

#include "inference/cuda/kernel.h"

/* The node's parameters start with this. */
typedef struct {
    void (*launch)(const Call *call);
    void (*prepare)(Stage *stage); /* optional */
} Custom;

extern const Op custom_op;
