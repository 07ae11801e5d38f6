/* The CUDA back end. A workspace has a stream, the card's memory for its tensors, and pinned memory
 * for its inputs and outputs. A whole run, with the copies at both ends, is recorded once as a CUDA
 * graph and then replayed. Workspaces run side by side, so one's copies overlap another's sums. */
#include <assert.h>
#include <string.h>

#include "base/numbers.h"
#include "inference/cuda/passes/passes.h"
#include "inference/cuda/program.h"

typedef struct {
    const Plan *plan;
    Card *card;
    cudaStream_t stream;
    cudaGraphExec_t recording;
    char *tensors, *scratch;

    char *staging;   /* on the host; valid even if the card has failed */
    size_t *offsets; /* into it, by node index */
    bool pinned;
} Instance;

static void cuda_lower(Graph *graph, const Device *device)
{
    graph_link_attention(graph);
    graph_fuse_gates(graph);
    graph_gather_optimizer(graph);
    graph_chain(graph);

    ElementType half = card_of(device)->half;
    bool underflows = half == TYPE_FP16 && graph_writes_state(graph); /* as gradients would */
    if (device->precision == PRECISION_BF16 && !underflows) {
        graph_store_maps_as(graph, half);
        graph_round_factors(graph, half);
    }
}

static void *cuda_compile(const Plan *plan)
{
    Card *card = card_of(&plan->device);
    card_enter(card);
    Program *program = program_create(plan->graph, &plan->layout, card);
    card_leave(card);
    return program;
}

static void with_card(void work(const Program *), const Program *program)
{
    card_enter(program->card);
    work(program);
    card_leave(program->card);
}

static void cuda_load_state(const Plan *plan)
{
    with_card(program_load_state, plan->program);
}

static void cuda_store_state(const Plan *plan)
{
    with_card(program_store_state, plan->program);
}

static void cuda_free_program(void *program)
{
    Card *card = ((Program *)program)->card;
    card_enter(card);
    program_free(program);
    card_leave(card);
}

static View view_of(const Instance *instance, const Node *node)
{
    if (!node)
        return (View){0};
    if (node_own_values(node))
        return program_leaf(instance->plan->program, node);
    return (View){instance->tensors + instance->plan->layout.offsets[node->index], node->type};
}

void call_launch(const Call *call, const void *kernel, size_t blocks, void *arguments)
{
    dim3 grid = {blocks, 1, 1}, block = {BLOCK, 1, 1};
    CUDA(call->card, cudaLaunchKernel(kernel, grid, block, &arguments, 0, call->stream));
}

static void enqueue_stage(const Instance *instance, const Stage *stage, const Kernel *kernel)
{
    Call call = {
        .node = stage->node,
        .setup = stage->setup,
        .card = instance->card,
        .stream = instance->stream,
        .out = view_of(instance, stage->node),
        .scratch = instance->scratch,
        .memory = {stage->program->leaves, instance->tensors},
    };
    for (int k = 0; k < MAX_INPUTS; k++)
        call.in[k] = view_of(instance, stage->node->inputs[k]);
    kernel->launch(&call);
}

static void *staged(const Instance *instance, const Node *node)
{
    return instance->staging + instance->offsets[node->index];
}

static void enqueue_run(const Instance *instance)
{
    const Program *program = instance->plan->program;
    const Graph *graph = program->graph;
    Card *card = instance->card;
    for (size_t i = 0; i < graph->count && !card->failed; i++) {
        const Node *node = graph->nodes[i];
        if (node->op == &input_op)
            CUDA(card, cudaMemcpyAsync(view_of(instance, node).data, staged(instance, node),
                                       node_bytes(node), cudaMemcpyHostToDevice, instance->stream));
    }
    for (size_t i = 0; i < program->count && !card->failed; i++)
        enqueue_stage(instance, &program->stages[i], program->kernels[i]);
    for (size_t i = 0; i < graph->output_count && !card->failed; i++) {
        const Node *node = graph->outputs[i].node;
        CUDA(card, cudaMemcpyAsync(staged(instance, node), view_of(instance, node).data,
                                   node_bytes(node), cudaMemcpyDeviceToHost, instance->stream));
    }
}

/* The libraries load kernels and allocate on first use, which a recording forbids. So it follows a
 * rehearsal, after which the state is put back. */
static void record(Instance *instance)
{
    Card *card = instance->card;
    enqueue_run(instance);
    CUDA(card, cudaStreamSynchronize(instance->stream));
    program_load_state(instance->plan->program);
    if (!CUDA(card, cudaStreamBeginCapture(instance->stream, cudaStreamCaptureModeThreadLocal)))
        return;
    enqueue_run(instance);

    cudaGraph_t captured = NULL;
    card_note(card, cudaStreamEndCapture(instance->stream, &captured), "cudaStreamEndCapture");
    CUDA(card, cudaGraphInstantiate(&instance->recording, captured, 0));
    if (captured)
        cudaGraphDestroy(captured);
}

static bool is_staged(const Graph *graph, const Node *node)
{
    return node->op == &input_op || graph_is_output(graph, node);
}

static void create_staging(Instance *instance)
{
    const Graph *graph = instance->plan->graph;
    instance->offsets = xcalloc(graph->count, sizeof *instance->offsets);
    size_t size = 0;
    for (size_t i = 0; i < graph->count; i++) {
        instance->offsets[i] = size;
        if (is_staged(graph, graph->nodes[i]))
            size += round_up(node_bytes(graph->nodes[i]), CACHE_LINE);
    }
    void *block = NULL;
    CUDA(instance->card, cudaHostAlloc(&block, size, cudaHostAllocDefault));
    instance->pinned = block != NULL;
    instance->staging = memset(block ? block : xmalloc_aligned(size), 0, size);
}

static void *cuda_instantiate(const Plan *plan)
{
    const Program *program = plan->program;
    Card *card = program->card;
    Instance *instance = xmalloc(sizeof *instance);
    *instance = (Instance){plan, card};

    card_enter(card);
    create_staging(instance);
    instance->tensors = card_allocate(card, plan->layout.size);
    instance->scratch = card_allocate(card, program->scratch);
    CUDA(card, cudaStreamCreateWithFlags(&instance->stream, cudaStreamNonBlocking));
    program_load_state(program);
    if (!plan->device.unrecorded)
        record(instance);
    card_leave(card);
    return instance;
}

static void cuda_free_instance(void *opaque)
{
    Instance *instance = opaque;
    card_enter(instance->card);
    if (instance->recording)
        cudaGraphExecDestroy(instance->recording);
    if (instance->stream)
        cudaStreamDestroy(instance->stream);
    if (instance->pinned)
        cudaFreeHost(instance->staging);
    else
        free(instance->staging);
    cudaFree(instance->tensors);
    cudaFree(instance->scratch);
    card_leave(instance->card);
    free(instance->offsets);
    free(instance);
}

static void cuda_run(Workspace *workspace)
{
    const Instance *instance = workspace->instance;
    Card *card = instance->card;
    if (instance->recording) {
        CUDA(card, cudaSetDevice(card->index));
        CUDA(card, cudaGraphLaunch(instance->recording, instance->stream));
    } else {
        card_enter(card);
        enqueue_run(instance);
        card_leave(card);
    }
    CUDA(card, cudaStreamSynchronize(instance->stream));
}

static void *cuda_address(const Workspace *workspace, const Node *node)
{
    assert(is_staged(workspace->plan->graph, node));
    return staged(workspace->instance, node);
}

static bool cuda_check(const Device *device, Error *error)
{
    return card_check(card_of(device), error);
}

const Backend cuda_backend = {
    .name = "cuda",
    .lower = cuda_lower,
    .compile = cuda_compile,
    .free_program = cuda_free_program,
    .instantiate = cuda_instantiate,
    .free_instance = cuda_free_instance,
    .run = cuda_run,
    .address = cuda_address,
    .load_state = cuda_load_state,
    .store_state = cuda_store_state,
    .check = cuda_check,
};
