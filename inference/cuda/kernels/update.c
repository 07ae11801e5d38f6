/* Each stage here is a whole row of nodes, as passes/optimizer.c leaves them. */
#include "inference/cuda/kernels/update.h"

#include "inference/cuda/kernels/reducer.h"
#include "inference/cuda/passes/passes.h"

typedef struct {
    const Task *tasks;
    const void *table;
    size_t blocks;

    /* For the sum of squares. */
    size_t sums; /* their offset in the scratch */
    Reducer reducer;
} Row;

static int size_at(const Node *node)
{
    return shape_size(node->inputs[0]->shape);
}

/* Writes can depend on one another only if they are of one size, so such neighbours share tasks. */
static bool shares_tasks(const Node *node, const Node *next)
{
    return node->op->writes_state && size_at(node) == size_at(next);
}

/* Takes the table, which has an entry for each node. */
static Row *create_row(Stage *stage, void *table, size_t entry_size)
{
    Node *const *nodes = stage->row;
    Task *tasks = NULL;
    size_t blocks = 0;
    for (size_t first = 0, end = 1; first < stage->row_length; first = end++) {
        while (end < stage->row_length && shares_tasks(nodes[first], nodes[end]))
            end++;
        int size = size_at(nodes[first]), width = width_for(size);
        for (int offset = 0; offset < size; offset += BLOCK * width)
            APPEND(tasks, blocks) = (Task){first, end - first, offset, size, width};
    }
    Row *row = stage->setup = arena_alloc(stage->arena, sizeof *row);
    *row = (Row){stage_allocate(stage, tasks, blocks * sizeof *tasks),
                 stage_allocate(stage, table, stage->row_length * entry_size), blocks};
    free(tasks);
    free(table);
    return row;
}

static bool continues_squares(Node *const row[], size_t length)
{
    return row[length]->op == &add_squares_op && row[length]->inputs[1] == row[length - 1];
}

static void prepare_squares(Stage *stage)
{
    Spot *tensors = xcalloc(stage->row_length, sizeof *tensors);
    for (size_t i = 0; i < stage->row_length; i++)
        tensors[i] = stage_spot(stage, stage->row[i]->inputs[0]);
    Row *row = create_row(stage, tensors, sizeof *tensors);
    row->sums = stage_reserve(stage, row->blocks * sizeof(float));
    row->reducer = reducer_plan(stage, REDUCE_SUM, 1, row->blocks, 1);
}

static void launch_squares(const Call *call)
{
    const Row *row = call->setup;
    View sums = {call->scratch + row->sums, TYPE_FLOAT};
    SquaresArguments args = {call->memory, row->tasks, row->table, sums};
    LAUNCH(call, squares_kernel, row->blocks, args);
    reducer_launch(&row->reducer, call, (Reducing){REDUCE_SUM, sums, .out = call->out});
}

static bool touches(const Node *node, const Node *state)
{
    for (int k = 0; k < WRITE_INPUTS && node->inputs[k]; k++) {
        const Node *input = node->inputs[k];
        if ((input->op->writes_state ? input->inputs[0] : input) == state)
            return true;
    }
    return false;
}

/* Tasks run in no order, so a write that must follow one of another task starts a new launch. */
static bool continues_writes(Node *const row[], size_t length)
{
    const Node *next = row[length];
    if (!next->op->writes_state)
        return false;
    while (length > 0 && shares_tasks(row[length - 1], next))
        length--;
    for (size_t i = 0; i < length; i++) {
        if (touches(next, row[i]->inputs[0]) || touches(row[i], next->inputs[0]))
            return false;
    }
    return true;
}

static Write describe_write(const Stage *stage, const Node *node)
{
    Write write = {WRITE_BLEND};
    if (node->op == &adamw_op) {
        const AdamW *adamw = node->parameters;
        write = (Write){WRITE_ADAMW, .rate_factor = adamw->rate_factor, adamw->weight_decay};
    } else if (node->op != &blend_op) {
        write.kind = node->op == &blend_scaled_op ? WRITE_BLEND_SCALED : WRITE_BLEND_SQUARED;
    }
    for (int k = 0; k < WRITE_INPUTS && node->inputs[k]; k++)
        write.in[k] = stage_spot(stage, node->inputs[k]);
    return write;
}

static void prepare_writes(Stage *stage)
{
    Write *writes = xcalloc(stage->row_length, sizeof *writes);
    for (size_t i = 0; i < stage->row_length; i++)
        writes[i] = describe_write(stage, stage->row[i]);
    create_row(stage, writes, sizeof *writes);
}

static void launch_writes(const Call *call)
{
    const Row *row = call->setup;
    WritesArguments args = {call->memory, row->tasks, row->table};
    LAUNCH(call, writes_kernel, row->blocks, args);
}

const Kernel update_kernels[] = {
    {&add_squares_op, launch_squares, prepare_squares, .continues = continues_squares},
    {&blend_op, launch_writes, prepare_writes, .continues = continues_writes},
    {&blend_scaled_op, launch_writes, prepare_writes, .continues = continues_writes},
    {&blend_squared_op, launch_writes, prepare_writes, .continues = continues_writes},
    {&adamw_op, launch_writes, prepare_writes, .continues = continues_writes},
    {0},
};
