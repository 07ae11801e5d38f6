#include "inference/cuda/program.h"

#include <limits.h>

#include "base/numbers.h"

enum {
    ALIGNMENT = 256 /* what cudaMalloc() gives, and the most that any library asks for */
};

static size_t leaf_offset(const Program *program, const Node *node)
{
    return program->leaf_offsets[(node->op->writes_state ? node->inputs[0] : node)->index];
}

View program_leaf(const Program *program, const Node *node)
{
    return (View){program->leaves + leaf_offset(program, node), node->type};
}

View stage_leaf(const Stage *stage, const Node *leaf)
{
    return program_leaf(stage->program, leaf);
}

Spot stage_spot(const Stage *stage, const Node *node)
{
    const Program *program = stage->program;
    if (node_own_values(node))
        return (Spot){leaf_offset(program, node), node->type, .is_leaf = true};
    return (Spot){program->layout->offsets[node->index], node->type};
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
    Node *const *row = program->graph->nodes + node->index;
    size_t length = 1, rest = program->graph->count - node->index;
    while (kernel->continues && length < rest && kernel->continues(row, length))
        length++;

    Stage stage = {row[length - 1], program->card, program, &program->arena, .row = row, length};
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

static bool is_done(const Program *program, const Node *node)
{
    return program->count > 0 && node->index <= program->stages[program->count - 1].node->index;
}

Program *program_create(const Graph *graph, const Layout *layout, Card *card)
{
    Program *program = xmalloc(sizeof *program);
    *program = (Program){graph, layout, card};
    program->kernels = arena_alloc(&program->arena, graph->count * sizeof *program->kernels);
    program->stages = arena_alloc(&program->arena, graph->count * sizeof *program->stages);
    place_leaves(program);
    for (size_t i = 0; i < graph->count && !card->failed; i++) {
        const Node *node = graph->nodes[i];
        if (shape_size(node->shape) > INT_MAX / 2) /* kernels count in ints, past the end too */
            card_fail(card, "a tensor would have over %d values; use a smaller batch", INT_MAX / 2);
        else if (!node_is_leaf(node) && !is_done(program, node))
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
