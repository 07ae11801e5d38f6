/* Arithmetic with broadcasting. Neighbouring axes that both operands treat alike are merged, so the
 * innermost loop is as long as it can be. In it, an operand either advances or stands still. */
#include "inference/cpu/kernels/tables.h"

enum {
    OUTER,
    MIDDLE,
    ROWS,
    COLUMNS,
    LOOPS
};

typedef struct {
    size_t size[LOOPS];
    size_t stride[2][LOOPS];          /* of each operand; 0 where it repeats */
    size_t task_rows;                 /* a task takes up to TASK_ELEMENTS columns of these */
    size_t row_pieces, column_pieces; /* tasks along those two loops */
} Loops;

/* expand has one operand, which plays both parts. */
static int second_input(const Node *node)
{
    return node->inputs[1] ? 1 : 0;
}

static void prepare_binary(Stage *stage)
{
    const Node *node = stage->node;
    Shape y = node->shape, a = node->inputs[0]->shape, b = node->inputs[second_input(node)]->shape;
    int sizes[] = {y.n, y.h, y.w, y.c};
    int operands[2][LOOPS] = {{a.n, a.h, a.w, a.c}, {b.n, b.h, b.w, b.c}};

    Loops *loops = stage->setup = arena_alloc(stage->arena, sizeof *loops);
    *loops = (Loops){.size = {1, 1, 1, 1}};
    size_t extent[2] = {1, 1};
    int loop = LOOPS, previous_pattern = -1;
    for (int axis = LOOPS - 1; axis >= 0; axis--) {
        if (sizes[axis] == 1)
            continue;
        int pattern = (operands[0][axis] > 1) * 2 + (operands[1][axis] > 1);
        if (pattern != previous_pattern) {
            loop--;
            for (int k = 0; k < 2; k++)
                loops->stride[k][loop] = operands[k][axis] > 1 ? extent[k] : 0;
        }
        previous_pattern = pattern;
        loops->size[loop] *= sizes[axis];
        for (int k = 0; k < 2; k++)
            extent[k] *= operands[k][axis];
    }
    loops->task_rows = rows_per_task(loops->size[COLUMNS]);
    loops->row_pieces = divide_up(loops->size[ROWS], loops->task_rows);
    loops->column_pieces = divide_up(loops->size[COLUMNS], TASK_ELEMENTS);
}

/* One task's part of the operands and of the result. */
typedef struct {
    const float *a, *b;
    size_t a_stride, b_stride, out_stride; /* from row to row */
    bool a_advances, b_advances;
    Sink sink;
    size_t rows, columns;
} Tile;

SPECIALIZED void combine_as(Tile tile, Vector function(Vector, Vector), bool a_advances,
                            bool b_advances)
{
    for (size_t row = 0; row < tile.rows; row++) {
        const float *a = tile.a + row * tile.a_stride, *b = tile.b + row * tile.b_stride;
        Vector still_a = splat(*a), still_b = splat(*b);
        for (size_t i = 0; i < tile.columns; i += LANES) {
            size_t count = tile.columns - i;
            Vector result = function(a_advances ? load_some(a + i, count) : still_a,
                                     b_advances ? load_some(b + i, count) : still_b);
            sink_put(tile.sink, row * tile.out_stride + i, result, count);
        }
    }
}

SPECIALIZED void combine(Tile tile, Vector function(Vector, Vector))
{
    if (tile.a_advances && tile.b_advances)
        combine_as(tile, function, true, true);
    else if (tile.a_advances)
        combine_as(tile, function, true, false);
    else
        combine_as(tile, function, false, tile.b_advances);
}

SPECIALIZED Vector add(Vector a, Vector b)
{
    return a + b;
}

SPECIALIZED Vector subtract(Vector a, Vector b)
{
    return a - b;
}

SPECIALIZED Vector multiply(Vector a, Vector b)
{
    return a * b;
}

SPECIALIZED Vector divide(Vector a, Vector b)
{
    return a / b;
}

SPECIALIZED Vector copy(Vector a, Vector b)
{
    (void)b;
    return a;
}

static Tile tile_of(const Call *call, size_t index)
{
    const Loops *loops = call->setup;
    const size_t *size = loops->size;
    Span columns = piece_of(size[COLUMNS], TASK_ELEMENTS, index % loops->column_pieces);
    index /= loops->column_pieces;
    Span rows = piece_of(size[ROWS], loops->task_rows, index % loops->row_pieces);
    size_t plane = index / loops->row_pieces;

    size_t at[LOOPS] = {plane / size[MIDDLE], plane % size[MIDDLE], rows.begin, columns.begin};
    size_t a = 0, b = 0, out = 0;
    for (int loop = 0; loop < LOOPS; loop++) {
        a += at[loop] * loops->stride[0][loop];
        b += at[loop] * loops->stride[1][loop];
        out = out * size[loop] + at[loop];
    }
    return (Tile){
        .a = call->in[0] + a,
        .b = call->in[second_input(call->node)] + b,
        .a_stride = loops->stride[0][ROWS],
        .b_stride = loops->stride[1][ROWS],
        .out_stride = size[COLUMNS],
        .a_advances = loops->stride[0][COLUMNS] != 0,
        .b_advances = loops->stride[1][COLUMNS] != 0,
        .sink = sink_of(call, out),
        .rows = rows.end - rows.begin,
        .columns = columns.end - columns.begin,
    };
}

static void binary_task(void *context, size_t index, int thread)
{
    (void)thread;
    const Call *call = context;
    const Op *op = call->node->op;
    Tile tile = tile_of(call, index);
    if (op == &add_op)
        combine(tile, add);
    else if (op == &subtract_op)
        combine(tile, subtract);
    else if (op == &multiply_op)
        combine(tile, multiply);
    else if (op == &divide_op)
        combine(tile, divide);
    else if (op == &expand_op)
        combine(tile, copy);
}

static void run_binary(Call *call)
{
    const Loops *loops = call->setup;
    size_t planes = loops->size[OUTER] * loops->size[MIDDLE];
    call_in_parallel(call, planes * loops->row_pieces * loops->column_pieces, binary_task);
}

const Kernel AT_LEVEL(binary_kernels)[] = {
    {&add_op, run_binary, prepare_binary},      {&subtract_op, run_binary, prepare_binary},
    {&multiply_op, run_binary, prepare_binary}, {&divide_op, run_binary, prepare_binary},
    {&expand_op, run_binary, prepare_binary},   {0},
};
