#include "inference/cuda/program.h"

#include <limits.h>

#include "base/numbers.h"

enum {
    ALIGNMENT = 256 /* what cudaMalloc() gives, and the most that any library asks for */
};

View program_leaf(const Program *program, const Node *node)
{
    const Node *leaf = node->op->writes_state ? node->inputs[0] : node;
    return (View){program->leaves + program->leaf_offsets[leaf->index], leaf->type};
}

View stage_leaf(const Stage *stage, const Node *leaf)
{
    return program_leaf(stage->program, leaf);
}

void *stage_allocate(const Stage *stage, const void *contents, size_t size)
{
    Program *program = stage->program;
    void *block = card_allocate(stage->card, size);
    APPEND(program->allocations, program->allocation_count) = block;
    if (contents)
        card_upload(stage->card, block, contents, size);
    return block;
}

size_t stage_reserve(Stage *stage, size_t size)
{
    size_t offset = stage->scratch;
    stage->scratch += round_up(size, ALIGNMENT);
    return offset;
}

static void upload_leaves(const Program *program, const Op *kind)
{
    for (size_t i = 0; i < program->graph->count && !program->card->failed; i++) {
        const Node *node = program->graph->nodes[i];
        if (node->op == kind)
            card_upload(program->card, program_leaf(program, node).data, node->values,
                        node_bytes(node));
    }
}

void program_load_state(const Program *program)
{
    upload_leaves(program, &state_op);
}

void program_store_state(const Program *program)
{
    for (size_t i = 0; i < program->graph->count && !program->card->failed; i++) {
        const Node *node = program->graph->nodes[i];
        if (node->op == &state_op)
            card_download(program->card, node->values, program_leaf(program, node).data,
                          node_bytes(node));
    }
}

static void place_leaves(Program *program)
{
    const Graph *graph = program->graph;
    program->leaf_offsets = arena_alloc(&program->arena, graph->count * sizeof(size_t));
    size_t size = 0;
    for (size_t i = 0; i < graph->count; i++) {
        program->leaf_offsets[i] = size;
        if (graph->nodes[i]->values)
            size += round_up(node_bytes(graph->nodes[i]), ALIGNMENT);
    }
    program->leaves = card_allocate(program->card, size);
    upload_leaves(program, &constant_op);
}

static bool try_kernel(Program *program, const Node *node, const Kernel *kernel)
{
    if (kernel->op != node->op || (kernel->accepts && !kernel->accepts(node)))
        return false;
    Stage stage = {node, program->card, program, &program->arena};
    if (kernel->prepare)
        kernel->prepare(&stage);
    if (stage.declined) {
        if (kernel->release)
            kernel->release(stage.setup);
        return false;
    }
    program->scratch = max_size(program->scratch, stage.scratch);
    program->kernels[program->count] = kernel;
    program->stages[program->count++] = stage;
    return true;
}

static void add_stage(Program *program, const Node *node)
{
    for (const Kernel *const *table = cuda_kernel_tables; *table; table++) {
        for (const Kernel *kernel = *table; kernel->op; kernel++) {
            if (try_kernel(program, node, kernel))
                return;
        }
    }
    card_fail(program->card, "%s has no CUDA kernel", node->op->name);
}

Program *program_create(const Graph *graph, Card *card)
{
    Program *program = xmalloc(sizeof *program);
    *program = (Program){graph, card};
    program->kernels = arena_alloc(&program->arena, graph->count * sizeof *program->kernels);
    program->stages = arena_alloc(&program->arena, graph->count * sizeof *program->stages);
    place_leaves(program);
    for (size_t i = 0; i < graph->count && !card->failed; i++) {
        const Node *node = graph->nodes[i];
        if (shape_size(node->shape) > INT_MAX / 2) /* kernels count in ints, past the end too */
            card_fail(card, "a tensor would have over %d values; use a smaller batch", INT_MAX / 2);
        else if (!node_is_leaf(node))
            add_stage(program, node);
    }
    return program;
}

void program_free(Program *program)
{
    for (size_t i = 0; i < program->count; i++) {
        if (program->kernels[i]->release)
            program->kernels[i]->release(program->stages[i].setup);
    }
    for (size_t i = 0; i < program->allocation_count; i++)
        cudaFree(program->allocations[i]);
    cudaFree(program->leaves);
    free(program->allocations);
    arena_free(&program->arena);
    free(program);
}
