/* What a back end implements. It is handed a graph that has been through every pass, with the
 * layout of its tensors, and keeps whatever it makes of them behind `program` and `instance`. */
#pragma once

#include "inference/passes/passes.h"
#include "inference/plan.h"

struct Plan {
    Graph *graph;
    Device device;
    Layout layout;
    void *program;
};

struct Workspace {
    const Plan *plan;
    void *instance;
};

struct Backend {
    const char *name;

    void *(*compile)(const Plan *plan);
    void (*free_program)(void *program);

    void *(*instantiate)(const Plan *plan);
    void (*free_instance)(void *instance);

    void (*run)(Workspace *workspace);

    /* Where the host writes this input, or reads this output. */
    void *(*address)(const Workspace *workspace, const Node *node);
};

/* One way for a back end to run every op: an instruction set, or a generation of cards. */
struct KernelSet {
    const Backend *backend;
    const char *name;
    bool multiplies_bf16; /* in hardware */
    const void *kernels;  /* in the back end's own form */
};
