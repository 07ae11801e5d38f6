/* Moving values. A join copies runs; a crop and its padding go pixel by pixel. */
#include "inference/cpu/kernels/tables.h"

static Span pixels_of_task(const Call *call, size_t index)
{
    Shape shape = call->node->shape;
    return piece_of(shape_pixels(shape), rows_per_task(shape.c), index);
}

SPECIALIZED void copy(float *to, const float *from, size_t count)
{
    for (size_t i = 0; i < count; i += LANES)
        store_some(to + i, load_some(from + i, count - i), count - i);
}

static void crop_task(void *context, size_t index, int thread)
{
    (void)thread;
    const Call *call = context;
    Shape corner = ((const Placement *)call->node->parameters)->corner;
    Shape whole = call->node->inputs[0]->shape, box = call->node->shape;
    Span pixels = pixels_of_task(call, index);
    for (size_t i = pixels.begin * box.c; i < pixels.end * box.c; i += box.c) {
        Shape at = shape_position(box, i);
        size_t from = shape_offset(whole, at.n, at.h + corner.h, at.w + corner.w, corner.c);
        copy(call->out + i, call->in[0] + from, box.c);
    }
}

static void pad_task(void *context, size_t index, int thread)
{
    (void)thread;
    const Call *call = context;
    Shape corner = ((const Placement *)call->node->parameters)->corner;
    Shape whole = call->node->shape, box = call->node->inputs[0]->shape;
    Span pixels = pixels_of_task(call, index);
    for (size_t i = pixels.begin * whole.c; i < pixels.end * whole.c; i += whole.c) {
        for (int c = 0; c < whole.c; c += LANES)
            sink_put(sink_of(call, i), c, splat(0), whole.c - c);

        Shape at = shape_position(whole, i);
        int y = at.h - corner.h, x = at.w - corner.w;
        if (y < 0 || y >= box.h || x < 0 || x >= box.w)
            continue;
        const float *from = call->in[0] + shape_offset(box, at.n, y, x, 0);
        float *to = call->out + i + corner.c;
        for (int c = 0; c < box.c; c += LANES) {
            int count = box.c - c;
            store_some(to + c, load_some(from + c, count) + load_some(to + c, count), count);
        }
    }
}

static void run_box(Call *call)
{
    Shape shape = call->node->shape;
    call_in_parallel(call, divide_up(shape_pixels(shape), rows_per_task(shape.c)),
                     call->node->op == &crop_op ? crop_task : pad_task);
}

/* How many values of a part lie together in the result. */
static size_t run_length(const Node *join, const Node *part)
{
    bool channels = *(const JoinAxis *)join->parameters == JOIN_CHANNELS;
    return channels ? (size_t)part->shape.c : (size_t)part->shape.w * part->shape.c;
}

static void join_task(void *context, size_t index, int thread)
{
    (void)thread;
    const Call *call = context;
    const Node *node = call->node;
    size_t length = run_length(node, node);
    Span runs = piece_of(shape_size(node->shape) / length, rows_per_task(length), index);
    float *to = call->out + runs.begin * length;
    for (size_t run = runs.begin; run < runs.end; run++) {
        for (int k = 0; k < MAX_JOINED && call->in[k]; k++) {
            size_t count = run_length(node, node->inputs[k]);
            copy(to, call->in[k] + run * count, count);
            to += count;
        }
    }
}

static void run_join(Call *call)
{
    size_t length = run_length(call->node, call->node);
    size_t runs = shape_size(call->node->shape) / length;
    call_in_parallel(call, divide_up(runs, rows_per_task(length)), join_task);
}

static void regrid_task(void *context, size_t index, int thread)
{
    (void)thread;
    const Call *call = context;
    Span span = piece_of(shape_size(call->node->shape), TASK_ELEMENTS, index);
    copy(call->out + span.begin, call->in[0] + span.begin, span.end - span.begin);
}

static void run_regrid(Call *call)
{
    call_in_parallel(call, divide_up(shape_size(call->node->shape), TASK_ELEMENTS), regrid_task);
}

const Kernel AT_LEVEL(rearrange_kernels)[] = {
    {&crop_op, run_box}, {&pad_op, run_box}, {&join_op, run_join}, {&regrid_op, run_regrid}, {0},
};
