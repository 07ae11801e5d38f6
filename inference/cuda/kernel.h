/* How a kernel attaches to the CUDA back end.
 *
 * Each family has three files in kernels/. The .cu holds only what runs on the card; the .c plans
 * and launches it; the .h is the one struct of arguments that passes between them. No kernel uses
 * atomics, so a run gives the same bits every time. */
#pragma once

#include "inference/cuda/card.h"
#include "inference/cuda/kernels/view.h"
#include "inference/ops/ops.h"

typedef struct Program Program;

/* A node, made ready once for all workspaces. */
typedef struct {
    const Node *node;
    Card *card;
    Program *program;
    Arena *arena; /* lives as long as the plan */

    void *setup;    /* left by the kernel's prepare() */
    size_t scratch; /* bytes, as reserved below */
    bool declined;  /* by prepare(), which passes the node on to the next kernel */

    Node *const *row; /* ends in `node`, and is longer only for a kernel that continues() */
    size_t row_length;
} Stage;

/* Memory on the card that lives as long as the plan. With `contents`, it starts as a copy. */
void *stage_allocate(const Stage *stage, const void *contents, size_t size);

/* Where the card keeps a constant or a tensor of state. */
View stage_leaf(const Stage *stage, const Node *leaf);

/* Where any node's value lies, for a table that serves all workspaces. */
Spot stage_spot(const Stage *stage, const Node *node);

/* Reserves memory for the length of each call, and returns its offset in the call's scratch. */
size_t stage_reserve(Stage *stage, size_t size);

/* A stage, bound to one workspace's memory and stream. */
typedef struct {
    const Node *node;
    const void *setup;
    Card *card;
    cudaStream_t stream;
    View in[MAX_INPUTS], out;
    char *scratch;
    Memory memory;
} Call;

typedef struct {
    const Op *op;
    void (*launch)(const Call *call);  /* only enqueues, since it may be being recorded */
    void (*prepare)(Stage *stage);     /* optional */
    bool (*accepts)(const Node *node); /* optional: by default, every node of the op */
    void (*release)(void *setup);      /* optional: for what the arena does not own */

    /* Optional: whether the same stage can also do row[length], the graph's next node. */
    bool (*continues)(Node *const row[], size_t length);
} Kernel;

/* The list ends in NULL and each table in {0}. A node gets the first kernel that accepts it. */
extern const Kernel *const cuda_kernel_tables[];

/* Enqueues `blocks` blocks of BLOCK threads. */
#define LAUNCH(call, kernel, blocks, arguments) \
    call_launch(call, (const void *)&(kernel), blocks, (kernel##_arguments[]){arguments})
void call_launch(const Call *call, const void *kernel, size_t blocks, void *arguments);

enum {
    FULL_CARD = 512 * 1024 /* threads: twice what an H100 holds */
};

static inline size_t blocks_for(size_t threads)
{
    return (threads + BLOCK - 1) / BLOCK;
}

/* How many neighbouring channels a thread takes. */
static inline int width_for(size_t channels)
{
    return channels % QUAD == 0 ? QUAD : 1;
}

static inline Sink sink_of(const Call *call)
{
    return (Sink){call->out, call->in[ADDEND], call->node->rectify};
}
