#include "inference/plan.h"

#include <assert.h>

#include "inference/backend.h"
#include "inference/cpu/cpu.h"
#include "inference/graph/op.h"

static const Backend *backend_of(const Plan *plan)
{
    return plan->device.kernels->backend;
}

Plan *plan_compile(Graph *graph, const Device *device)
{
    graph_fold(graph, cpu_evaluate);
    graph_fuse(graph);
    device->kernels->backend->lower(graph, device);

    Plan *plan = xmalloc(sizeof *plan);
    *plan = (Plan){graph, *device, graph_lay_out(graph)};
    plan->program = backend_of(plan)->compile(plan);
    return plan;
}

Plan *plan_for_one_thread(const Plan *plan)
{
    Plan *narrow = xmalloc(sizeof *narrow);
    *narrow = *plan;
    narrow->device.threads = 1;
    narrow->borrows = true;
    return narrow;
}

size_t plan_estimate(Graph *graph)
{
    graph_fold(graph, cpu_evaluate);
    graph_fuse(graph);
    Layout layout = graph_lay_out(graph);
    free(layout.offsets);
    graph_free(graph);
    return layout.size;
}

void plan_free(Plan *plan)
{
    if (plan && !plan->borrows) {
        backend_of(plan)->free_program(plan->program);
        graph_free(plan->graph);
        free(plan->layout.offsets);
    }
    free(plan);
}

void plan_load_state(const Plan *plan)
{
    if (backend_of(plan)->load_state)
        backend_of(plan)->load_state(plan);
}

void plan_store_state(const Plan *plan)
{
    if (backend_of(plan)->store_state)
        backend_of(plan)->store_state(plan);
}

Shape plan_shape(const Plan *plan, const char *name)
{
    const Node *node = graph_find(plan->graph, name);
    return node ? node->shape : (Shape){0};
}

size_t plan_memory(const Plan *plan)
{
    return plan->layout.size;
}

Workspace *workspace_create(const Plan *plan)
{
    Workspace *workspace = xmalloc(sizeof *workspace);
    *workspace = (Workspace){plan, backend_of(plan)->instantiate(plan)};
    return workspace;
}

void workspace_free(Workspace *workspace)
{
    if (!workspace)
        return;
    backend_of(workspace->plan)->free_instance(workspace->instance);
    free(workspace);
}

void *workspace_input(Workspace *workspace, const char *name)
{
    const Node *node = graph_find(workspace->plan->graph, name);
    assert(node && node->op == &input_op);
    return backend_of(workspace->plan)->address(workspace, node);
}

void workspace_run(Workspace *workspace)
{
    backend_of(workspace->plan)->run(workspace);
}

const float *workspace_output(const Workspace *workspace, const char *name)
{
    const Node *node = graph_find(workspace->plan->graph, name);
    assert(node);
    return backend_of(workspace->plan)->address(workspace, node);
}
