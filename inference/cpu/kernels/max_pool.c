/* A task is a row of squares, and the lanes are channels. */
#include "inference/cpu/kernels/tables.h"

enum {
    CORNERS = 4
};

/* From the start of a square's first pixel. */
SPECIALIZED size_t corner_offset(Shape large, int corner)
{
    return shape_offset(large, 0, corner / 2, corner % 2, 0);
}

SPECIALIZED Vector greatest(const float *square, Shape large, size_t count)
{
    Vector best = load_some(square, count);
    UNROLLED
    for (int corner = 1; corner < CORNERS; corner++)
        best = maximum(best, load_some(square + corner_offset(large, corner), count));
    return best;
}

static void max_pool_task(void *context, size_t row, int thread)
{
    (void)thread;
    const Call *call = context;
    Shape large = call->node->inputs[0]->shape;
    size_t length = (size_t)large.w * large.c;
    const float *square = call->in[0] + 2 * row * length;
    float *to = call->out + row * length / 2;
    for (int x = 0; x < large.w; x += 2) {
        for (int c = 0; c < large.c; c += LANES)
            store_some(to + c, greatest(square + c, large, large.c - c), large.c - c);
        square += 2 * (size_t)large.c;
        to += large.c;
    }
}

SPECIALIZED void give_to_greatest(const float *square, Shape large, Vector dy, Sink sink,
                                  size_t count)
{
    Vector best = greatest(square, large, count);
    UNROLLED
    for (int corner = 0; corner < CORNERS; corner++) {
        size_t offset = corner_offset(large, corner);
        Mask wins = load_some(square + offset, count) == best;
        sink_put(sink, offset, keep_where(wins, dy), count);
        dy = keep_where(~wins, dy);
    }
}

static void max_pool_gradient_task(void *context, size_t row, int thread)
{
    (void)thread;
    const Call *call = context;
    Shape large = call->node->shape;
    size_t length = (size_t)large.w * large.c, square = 2 * row * length;
    const float *dy = call->in[1] + row * length / 2;
    for (int x = 0; x < large.w; x += 2) {
        for (int c = 0; c < large.c; c += LANES)
            give_to_greatest(call->in[0] + square + c, large, load_some(dy + c, large.c - c),
                             sink_of(call, square + c), large.c - c);
        square += 2 * (size_t)large.c;
        dy += large.c;
    }
}

static void run_max_pool(Call *call)
{
    Shape large = call->node->inputs[0]->shape;
    call_in_parallel(call, (size_t)large.n * large.h / 2,
                     call->node->op == &max_pool_op ? max_pool_task : max_pool_gradient_task);
}

const Kernel AT_LEVEL(max_pool_kernels)[] = {
    {&max_pool_op, run_max_pool},
    {&max_pool_gradient_op, run_max_pool},
    {0},
};
