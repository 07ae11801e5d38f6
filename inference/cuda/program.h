/* A plan on a card: its constants and state, resident there, and a kernel for each node. */
#pragma once

#include "inference/cuda/kernel.h"

struct Program {
    const Graph *graph;
    const Layout *layout;
    Card *card;

    char *leaves;         /* on the card: every constant and every tensor of state */
    size_t *leaf_offsets; /* by node index */
    void **allocations;   /* on the card: the stages' own */
    size_t allocation_count;

    const Kernel **kernels;
    Stage *stages;
    size_t count;
    size_t scratch; /* bytes: the most that any stage needs */
    Arena arena;
};

/* Call all of these with the card entered. */

Program *program_create(const Graph *graph, const Layout *layout, Card *card);
void program_free(Program *program);

void program_load_state(const Program *program);
void program_store_state(const Program *program);

/* For a constant, state, or a write to state. */
View program_leaf(const Program *program, const Node *node);
