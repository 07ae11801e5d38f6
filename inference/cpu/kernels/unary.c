/* Functions of one element: one loop, specialised for each. */
#include "inference/cpu/kernels/functions.h"
#include "inference/cpu/kernels/tables.h"

SPECIALIZED void map(const Call *call, Span span, Vector function(Vector))
{
    const float *x = call->in[0];
    float *y = call->out;
    for (size_t i = span.begin; i < span.end; i += LANES)
        store_some(y + i, function(load_some(x + i, span.end - i)), span.end - i);
}

static void map_affine(const Call *call, Span span)
{
    Affine affine = *(const Affine *)call->node->parameters;
    for (size_t i = span.begin; i < span.end; i++)
        call->out[i] = call->in[0][i] * affine.scale + affine.shift;
}

static void map_gelu_gradient(const Call *call, Span span)
{
    const float *x = call->in[0], *dy = call->in[1];
    for (size_t i = span.begin; i < span.end; i += LANES) {
        size_t count = span.end - i;
        Vector slope = gelu_slope(load_some(x + i, count));
        store_some(call->out + i, slope * load_some(dy + i, count), count);
    }
}

SPECIALIZED Vector relu(Vector x)
{
    return maximum(splat(0), x);
}

SPECIALIZED Vector step(Vector x)
{
    return keep_where(x > 0, splat(1));
}

static void unary_task(void *context, size_t index, int thread)
{
    (void)thread;
    const Call *call = context;
    const Op *op = call->node->op;
    Span span = piece_of(shape_size(call->node->shape), TASK_ELEMENTS, index);
    if (op == &affine_op)
        map_affine(call, span);
    else if (op == &relu_op)
        map(call, span, relu);
    else if (op == &step_op)
        map(call, span, step);
    else if (op == &abs_op)
        map(call, span, absolute);
    else if (op == &sigmoid_op)
        map(call, span, sigmoid);
    else if (op == &softplus_op)
        map(call, span, softplus);
    else if (op == &exp_op)
        map(call, span, exponential);
    else if (op == &log_op)
        map(call, span, logarithm);
    else if (op == &sqrt_op)
        map(call, span, square_root);
    else if (op == &gelu_op)
        map(call, span, gelu);
    else if (op == &gelu_gradient_op)
        map_gelu_gradient(call, span);
}

static void run_unary(Call *call)
{
    call_in_parallel(call, divide_up(shape_size(call->node->shape), TASK_ELEMENTS), unary_task);
}

const Kernel AT_LEVEL(unary_kernels)[] = {
    {&affine_op, run_unary}, {&relu_op, run_unary},          {&step_op, run_unary},
    {&abs_op, run_unary},    {&sigmoid_op, run_unary},       {&softplus_op, run_unary},
    {&exp_op, run_unary},    {&log_op, run_unary},           {&sqrt_op, run_unary},
    {&gelu_op, run_unary},   {&gelu_gradient_op, run_unary}, {0},
};
