/* Memory planning. A tensor lives from the node that makes it to the last one that reads it, and
 * tensors whose lives do not overlap can share an address. An op that may overwrite a dying input
 * simply takes over its block. The blocks are then placed largest first, each at the lowest offset
 * where it meets no other. Less memory is also faster: what is reused stays in the cache. */
#include <stdint.h>

#include "base/numbers.h"
#include "inference/graph/op.h"
#include "inference/passes/passes.h"

static const size_t FOR_EVER = SIZE_MAX;

typedef struct {
    size_t birth, death; /* node indices, both included */
    size_t size, offset;
} Block;

float *node_own_values(const Node *node)
{
    return node->op->writes_state ? node->inputs[0]->values : node->values;
}

static size_t *find_last_readers(const Graph *graph)
{
    size_t *last = xcalloc(graph->count, sizeof *last);
    for (size_t i = 0; i < graph->count; i++) {
        const Node *node = graph->nodes[i];
        last[i] = i;
        for (int k = 0; k < MAX_INPUTS; k++) {
            if (node->inputs[k])
                last[node->inputs[k]->index] = i;
        }
    }
    for (size_t i = 0; i < graph->count; i++) {
        if (graph->nodes[i]->op == &input_op)
            last[i] = FOR_EVER;
    }
    for (size_t i = 0; i < graph->output_count; i++)
        last[graph->outputs[i].node->index] = FOR_EVER;
    return last;
}

static bool reads_only_in_place(const Node *node, const Node *input)
{
    for (int k = 0; k < ADDEND && !node->op->pointwise; k++) {
        if (node->inputs[k] == input)
            return false;
    }
    return shape_equal(input->shape, node->shape) && input->type == node->type;
}

static const Node *find_overwritable_input(const Node *node, const size_t *last_reader)
{
    for (int k = 0; k < MAX_INPUTS; k++) {
        const Node *input = node->inputs[k];
        if (input && !node_own_values(input) && last_reader[input->index] == node->index &&
            reads_only_in_place(node, input))
            return input;
    }
    return NULL;
}

static int larger_first(const void *left, const void *right)
{
    const Block *a = *(Block *const *)left, *b = *(Block *const *)right;
    if (a->size != b->size)
        return a->size > b->size ? -1 : 1;
    return a->birth < b->birth ? -1 : 1;
}

/* blocks[0..count) are placed, in order of offset. This places the next and keeps that order. */
static void place_next(Block **blocks, size_t count)
{
    Block *block = blocks[count];
    for (size_t i = 0; i < count && blocks[i]->offset < block->offset + block->size; i++) {
        if (blocks[i]->birth <= block->death && block->birth <= blocks[i]->death)
            block->offset = max_size(block->offset, blocks[i]->offset + blocks[i]->size);
    }
    for (; count > 0 && blocks[count - 1]->offset > block->offset; count--)
        blocks[count] = blocks[count - 1];
    blocks[count] = block;
}

Layout graph_lay_out(const Graph *graph)
{
    Arena scratch = {0};
    size_t *last_reader = arena_adopt(&scratch, find_last_readers(graph));
    Block **block_of = arena_alloc(&scratch, graph->count * sizeof *block_of);
    Block **blocks = arena_alloc(&scratch, graph->count * sizeof *blocks);
    size_t count = 0;

    for (size_t i = 0; i < graph->count; i++) {
        const Node *node = graph->nodes[i];
        if (node_own_values(node))
            continue;
        const Node *donor = find_overwritable_input(node, last_reader);
        if (donor) {
            block_of[i] = block_of[donor->index];
        } else {
            block_of[i] = blocks[count++] = arena_alloc(&scratch, sizeof(Block));
            /* The extra line keeps tensors of equal size from mapping to the same cache sets. */
            block_of[i]->size = round_up(node_bytes(node), CACHE_LINE) + CACHE_LINE;
            block_of[i]->birth = i;
        }
        block_of[i]->death = last_reader[i];
    }

    qsort(blocks, count, sizeof *blocks, larger_first);
    for (size_t i = 0; i < count; i++)
        place_next(blocks, i);

    Layout layout = {xcalloc(graph->count, sizeof *layout.offsets)};
    for (size_t i = 0; i < graph->count; i++) {
        if (block_of[i]) {
            layout.offsets[i] = block_of[i]->offset;
            layout.size = max_size(layout.size, block_of[i]->offset + block_of[i]->size);
        }
    }
    arena_free(&scratch);
    return layout;
}
