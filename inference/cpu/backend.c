/* The CPU back end: a list of kernel calls over one block of memory. */
#include <assert.h>
#include <math.h>
#include <sanitizer/asan_interface.h>
#include <string.h>
#include <sys/mman.h>

#include "base/numbers.h"
#include "inference/cpu/cpu.h"
#include "inference/cpu/kernel.h"

enum {
    LINE_FLOATS = CACHE_LINE / sizeof(float),
    HUGE_PAGE = 2 << 20,
};

typedef struct {
    size_t count;
    const Kernel **kernels;
    Stage *stages;
    Arena arena;
} Program;

typedef struct {
    char *tensors;
    float *scratch;
    Call *calls;
} Instance;

extern const KernelSet kernel_set_portable;

static void run_reference(Call *call)
{
    node_evaluate(call->node, call->in, call->out);
}

static const Kernel reference_kernel = {.run = run_reference};

const KernelSet cpu_reference_kernels = {&cpu_backend, "reference"};

static const Kernel *find_kernel(const KernelSet *set, const Node *node)
{
    if (set == &cpu_reference_kernels)
        return &reference_kernel;
    for (const Kernel *const *table = set->kernels; *table; table++) {
        for (const Kernel *kernel = *table; kernel->op; kernel++) {
            if (kernel->op == node->op && (!kernel->accepts || kernel->accepts(node)))
                return kernel;
        }
    }
    assert(!"an op has no kernel");
    abort();
}

/* Waking other cores takes about a microsecond, which a small node never wins back. */
static int threads_for(const Node *node, int threads)
{
    const double worthwhile_elements = 8192, worthwhile_multiply_adds = 100000;
    bool large =
        shape_size(node->shape) >= worthwhile_elements ||
        shape_size(node->inputs[0]->shape) >= worthwhile_elements ||
        (node->op->multiply_adds && node->op->multiply_adds(node) >= worthwhile_multiply_adds);
    return large ? threads : 1;
}

static Stage prepare_stage(const Kernel *kernel, const Node *node, const Device *device,
                           Arena *arena)
{
    Stage stage = {node, threads_for(node, device->threads), arena,
                   device->kernels->multiplies_int8};
    if (kernel->prepare)
        kernel->prepare(&stage);
    stage.shared_scratch = round_up(stage.shared_scratch, LINE_FLOATS);
    stage.thread_scratch = round_up(stage.thread_scratch, LINE_FLOATS);
    return stage;
}

static size_t scratch_bytes(const Stage *stage, int threads)
{
    size_t floats =
        stage->shared_scratch + min_int(stage->threads, threads) * stage->thread_scratch;
    return floats * sizeof(float);
}

/* All but its tensors. */
static Call call_of(const Stage *stage, int threads, float *scratch)
{
    return (Call){
        .node = stage->node,
        .setup = stage->setup,
        .threads = min_int(stage->threads, threads),
        .shared_scratch = scratch,
        .thread_scratch = scratch + stage->shared_scratch,
        .thread_scratch_size = stage->thread_scratch,
    };
}

void cpu_evaluate(const Node *node, Operands in, float *out)
{
    Arena arena = {0};
    const Kernel *kernel = find_kernel(&kernel_set_portable, node);
    Stage stage =
        prepare_stage(kernel, node, &(Device){&kernel_set_portable, .threads = 1}, &arena);
    Call call = call_of(&stage, 1, arena_alloc(&arena, scratch_bytes(&stage, 1)));
    memcpy(call.in, in, sizeof call.in);
    call.out = out;
    kernel->run(&call);
    if (kernel->release)
        kernel->release(stage.setup);
    arena_free(&arena);
}

static void cpu_lower(Graph *graph, const Device *device)
{
    bool int8 = device->precision == PRECISION_INT8;
    graph_fuse_gelu(graph);
    if (device->precision == PRECISION_BF16 || (int8 && device->kernels->multiplies_bf16))
        graph_use_bf16(graph);
    if (int8)
        graph_use_int8(graph);
}

/* Most constants are weights, and no call reads them once they are packed. The program takes a copy
 * of the others, and so needs neither the graph's constants nor the state. */
static void take_constants(Program *program, Graph *graph)
{
    int *readers = graph_count_readers(graph);
    for (const Stage *stage = program->stages; stage < program->stages + program->count; stage++) {
        if (stage->packed_weights)
            readers[stage->node->inputs[1]->index]--;
    }
    for (size_t i = 0; i < graph->count; i++) {
        Node *node = graph->nodes[i];
        size_t size = node_bytes(node);
        if (node->op == &constant_op)
            node->values =
                readers[i] ? memcpy(arena_alloc(&program->arena, size), node->values, size) : NULL;
    }
    free(readers);
    arena_free(&graph->constants);
}

static void *cpu_compile(const Plan *plan)
{
    Graph *graph = plan->graph;
    Program *program = xcalloc(1, sizeof *program);
    program->kernels = arena_alloc(&program->arena, graph->count * sizeof *program->kernels);
    program->stages = arena_alloc(&program->arena, graph->count * sizeof *program->stages);
    for (size_t i = 0; i < graph->count; i++) {
        const Node *node = graph->nodes[i];
        if (node_is_leaf(node))
            continue;
        const Kernel *kernel = program->kernels[program->count] =
            find_kernel(plan->device.kernels, node);
        program->stages[program->count++] =
            prepare_stage(kernel, node, &plan->device, &program->arena);
    }
    take_constants(program, graph);
    return program;
}

static void cpu_free_program(void *opaque)
{
    Program *program = opaque;
    for (size_t i = 0; i < program->count; i++) {
        if (program->kernels[i]->release)
            program->kernels[i]->release(program->stages[i].setup);
    }
    arena_free(&program->arena);
    free(program);
}

/* Filled with NaN, so that a kernel which reads what nothing wrote is found out at once. */
static void *allocate_poisoned(size_t size)
{
    float *block = xmalloc_aligned(size);
    size_t to_boundary = -(uintptr_t)block % HUGE_PAGE;
    if (size >= to_boundary + HUGE_PAGE)
        madvise((char *)block + to_boundary, (size - to_boundary) / HUGE_PAGE * HUGE_PAGE,
                MADV_HUGEPAGE);
    for (size_t i = 0; i < size / sizeof *block; i++)
        block[i] = NAN;
    return block;
}

static void *address_in(const Instance *instance, const Plan *plan, const Node *node)
{
    float *own = node_own_values(node);
    return own || node->op == &constant_op ? (void *)own
                                           : instance->tensors + plan->layout.offsets[node->index];
}

static Call bind_call(const Instance *instance, const Plan *plan, const Stage *stage)
{
    const Node *node = stage->node;
    Call call = call_of(stage, plan->device.threads, instance->scratch);
    call.out = address_in(instance, plan, node);
    for (int k = 0; k < MAX_INPUTS; k++)
        call.in[k] = node->inputs[k] ? address_in(instance, plan, node->inputs[k]) : NULL;
    return call;
}

static void *cpu_instantiate(const Plan *plan)
{
    const Program *program = plan->program;
    size_t scratch = 0;
    for (size_t i = 0; i < program->count; i++)
        scratch = max_size(scratch, scratch_bytes(&program->stages[i], plan->device.threads));

    Instance *instance = xmalloc(sizeof *instance);
    instance->tensors = allocate_poisoned(plan->layout.size);
    instance->scratch = allocate_poisoned(scratch);
    instance->calls = xcalloc(program->count, sizeof *instance->calls);
    for (size_t i = 0; i < program->count; i++)
        instance->calls[i] = bind_call(instance, plan, &program->stages[i]);
    for (size_t i = 0; i < plan->graph->count; i++) {
        const Node *node = plan->graph->nodes[i];
        if (node->op == &input_op)
            memset(address_in(instance, plan, node), 0, node_bytes(node));
    }
    return instance;
}

static void cpu_free_instance(void *opaque)
{
    Instance *instance = opaque;
    free(instance->tensors);
    free(instance->scratch);
    free(instance->calls);
    free(instance);
}

/* Under AddressSanitizer, fences off every byte of the block that is not this call's own. Otherwise
 * it compiles to nothing. */
static void fence_call(const Instance *instance, size_t size, const Call *call)
{
    ASAN_POISON_MEMORY_REGION(instance->tensors, size);
    ASAN_UNPOISON_MEMORY_REGION(call->out, node_bytes(call->node));
    for (int k = 0; k < MAX_INPUTS; k++) {
        if (call->in[k])
            ASAN_UNPOISON_MEMORY_REGION(call->in[k], node_bytes(call->node->inputs[k]));
    }
}

static void cpu_run(Workspace *workspace)
{
    const Program *program = workspace->plan->program;
    Instance *instance = workspace->instance;
    size_t size = workspace->plan->layout.size;
    for (size_t i = 0; i < program->count; i++) {
        fence_call(instance, size, &instance->calls[i]);
        program->kernels[i]->run(&instance->calls[i]);
    }
    ASAN_UNPOISON_MEMORY_REGION(instance->tensors, size);
}

static void *cpu_address(const Workspace *workspace, const Node *node)
{
    return address_in(workspace->instance, workspace->plan, node);
}

const Backend cpu_backend = {
    .name = "cpu",
    .lower = cpu_lower,
    .compile = cpu_compile,
    .free_program = cpu_free_program,
    .instantiate = cpu_instantiate,
    .free_instance = cpu_free_instance,
    .run = cpu_run,
    .address = cpu_address,
};
