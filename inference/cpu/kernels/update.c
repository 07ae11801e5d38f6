/* The optimiser's writes to state. */
#include "inference/cpu/kernels/functions.h"
#include "inference/cpu/kernels/tables.h"

/* An average of zeros decays into the subnormal numbers, which are slow, and never leaves them. */
SPECIALIZED Vector flush_tiny(Vector x)
{
    return keep_where(~(absolute(x) < 1e-30f), x);
}

static void blend_task(void *context, size_t index, int thread)
{
    (void)thread;
    const Call *call = context;
    Span span = piece_of(shape_size(call->node->shape), TASK_ELEMENTS, index);
    float *state = call->out, share = call->in[2][0];
    const float *target = call->in[1];
    for (size_t i = span.begin; i < span.end; i += LANES) {
        size_t count = span.end - i;
        Vector old = load_some(state + i, count);
        Vector blended = old + share * (load_some(target + i, count) - old);
        store_some(state + i, flush_tiny(blended), count);
    }
}

static void adamw_task(void *context, size_t index, int thread)
{
    (void)thread;
    const Call *call = context;
    AdamW adamw = *(const AdamW *)call->node->parameters;
    const float *means = call->in[1], *squares = call->in[2], *schedule = call->in[3];
    float rate = schedule[SCHEDULE_RATE] * adamw.rate_factor;
    float mean_correction = schedule[SCHEDULE_MEAN_CORRECTION];
    float square_correction = schedule[SCHEDULE_SQUARE_CORRECTION];

    Span span = piece_of(shape_size(call->node->shape), TASK_ELEMENTS, index);
    for (size_t i = span.begin; i < span.end; i += LANES) {
        size_t count = span.end - i;
        Vector weight = load_some(call->out + i, count);
        Vector mean = load_some(means + i, count) * mean_correction;
        Vector deviation = square_root(load_some(squares + i, count) * square_correction);
        Vector direction = mean / (deviation + ADAM_EPSILON) + adamw.weight_decay * weight;
        store_some(call->out + i, weight - rate * direction, count);
    }
}

static void run_update(Call *call)
{
    size_t tasks = divide_up(shape_size(call->node->shape), TASK_ELEMENTS);
    call_in_parallel(call, tasks, call->node->op == &blend_op ? blend_task : adamw_task);
}

const Kernel AT_LEVEL(update_kernels)[] = {
    {&blend_op, run_update},
    {&adamw_op, run_update},
    {0},
};
