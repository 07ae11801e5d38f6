/* What a back end implements. It has its say on the folded and fused graph, and is then handed that
 * with the layout of its tensors. It keeps what it makes of them behind `program` and `instance`.
 */
#pragma once

#include "inference/passes/passes.h"
#include "inference/plan.h"

struct Plan {
    Graph *graph;
    Device device;
    Layout layout;
    void *program;
    bool borrows; /* all of these, from another plan */
};

struct Workspace {
    const Plan *plan;
    void *instance;
};

struct Backend {
    const char *name;

    /* Its own passes, which include what the device's precision means. */
    void (*lower)(Graph *graph, const Device *device);

    void *(*compile)(const Plan *plan);
    void (*free_program)(void *program);

    void *(*instantiate)(const Plan *plan);
    void (*free_instance)(void *instance);

    void (*run)(Workspace *workspace);

    /* Where the host writes this input, or reads this output. */
    void *(*address)(const Workspace *workspace, const Node *node);

    /* Only for a device with memory of its own, and that can fail. */
    void (*load_state)(const Plan *plan);
    void (*store_state)(const Plan *plan);
    bool (*check)(const Device *device, Error *error);
};

/* One way for a back end to run every op: an instruction set, or a generation of cards. */
struct KernelSet {
    const Backend *backend;
    const char *name;
    bool multiplies_bf16; /* in hardware */
    const void *kernels;  /* in the back end's own form */
    bool multiplies_int8;
};
