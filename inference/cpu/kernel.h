/* How a kernel attaches to the CPU back end.
 *
 * No kernel's result may depend on the number of threads: where a sum is split, the split follows
 * from the shapes alone. That is what lets a training run resume on another number of cores and
 * end with the same weights. */
#pragma once

#include "base/threads.h"
#include "inference/ops/ops.h"

/* A node, made ready once for all workspaces. */
typedef struct {
    const Node *node;
    int threads;
    Arena *arena; /* lives as long as the plan */
    bool has_vnni;

    /* Left by the kernel's prepare(). Scratch sizes count floats. */
    void *setup;
    size_t shared_scratch, thread_scratch;
    bool packed_weights; /* so calls will not read inputs[1] */
} Stage;

/* A stage, bound to one workspace's memory. */
typedef struct {
    const Node *node;
    const void *setup;
    int threads; /* the stage's, or 1 */
    const float *in[MAX_INPUTS];
    float *out;
    float *shared_scratch;
    float *thread_scratch;
    size_t thread_scratch_size;
} Call;

static inline float *call_scratch(const Call *call, int thread)
{
    return call->thread_scratch + thread * call->thread_scratch_size;
}

static inline void call_in_parallel(Call *call, size_t count, Task *task)
{
    parallel_for_even(call->threads, count, task, call);
}

typedef struct {
    const Op *op;
    void (*run)(Call *call);
    void (*prepare)(Stage *stage);     /* optional */
    bool (*accepts)(const Node *node); /* optional: by default, every node of the op */
    void (*release)(void *setup);      /* optional: for what the arena does not own */
} Kernel;

/* A KernelSet's `kernels` is a list of tables. The list ends in NULL and each table in {0}. A node
 * gets the first kernel that accepts it. */
typedef const Kernel *const KernelTables[];
