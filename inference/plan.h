/* Prepare, then run.
 *
 * Compiling a graph runs the passes, picks a kernel for each node, packs the weights and fixes
 * where every tensor lives. The resulting Plan never changes, and any number of threads may run it
 * at once, each in a Workspace of its own. Running allocates no tensor. */
#pragma once

#include "inference/device.h"
#include "inference/graph/shape.h"

typedef struct Graph Graph;
typedef struct Plan Plan;
typedef struct Workspace Workspace;

/* Takes the graph. If the graph writes no state, its state is taken as constant: compile again to
 * see new values. The state must outlive the plan, unless it is constant and the device a CPU. */
Plan *plan_compile(Graph *graph, const Device *device);
void plan_free(Plan *plan);

/* The same plan, with the same results, for runs that take one thread. It borrows the packed
 * weights, so free it first. */
Plan *plan_for_one_thread(const Plan *plan);

/* About how many bytes a workspace for the graph would take, without compiling it. Takes the graph.
 */
size_t plan_estimate(Graph *graph);

/* A device may work on its own copy of the state that a graph writes. It loads that copy whenever a
 * workspace is created. Load it again after changing the tensors; store it before reading them. */
void plan_load_state(const Plan *plan);
void plan_store_state(const Plan *plan);

/* Of the named input or output; all zeros if the graph has none of that name. */
Shape plan_shape(const Plan *plan, const char *name);

/* The bytes that a workspace needs for its tensors. */
size_t plan_memory(const Plan *plan);

Workspace *workspace_create(const Plan *plan);
void workspace_free(Workspace *workspace);

/* Where to write an input, which then keeps its value from run to run. On a CPU it starts as 0. */
void *workspace_input(Workspace *workspace, const char *name);

/* Returns when the outputs are ready. They mean nothing unless device_check() then passes. */
void workspace_run(Workspace *workspace);

/* Valid until the next run. */
const float *workspace_output(const Workspace *workspace, const char *name);
