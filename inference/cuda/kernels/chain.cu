#include "inference/cuda/kernels/chain.h"
#include "inference/cuda/kernels/device.cuh"

DEVICE Quad load_operand(const Operand *operand, int offset, Shape at, int width)
{
    if (!operand->repeats)
        return load(operand->view, offset, width);
    Shape by = operand->strides;
    return load(operand->view, at.n * by.n + at.h * by.h + at.w * by.w + at.c * by.c,
                by.c ? width : 1);
}

/* GELU is here, and not in cuBLASLt's epilogue, because that is the approximation by tanh. */
DEVICE float normal_below(float x)
{
    return 0.5f + 0.5f * erff(x * (float)M_SQRT1_2);
}

DEVICE float gelu_slope(float x)
{
    return normal_below(x) + x * expf(-0.5f * x * x) * (float)(M_2_SQRTPI * M_SQRT1_2 / 2);
}

/* One branch for all four lanes. */
#define CASE(function, expression)      \
    case function:                      \
        EACH (i) {                      \
            float x = value.at[i];      \
            value.at[i] = (expression); \
        }                               \
        break

DEVICE Quad apply(Link link, Quad value, Quad operand)
{
    switch (link.function) {
        CASE(FUNCTION_COPY, x);
        CASE(FUNCTION_AFFINE, x * link.scale + link.shift);
        CASE(FUNCTION_RELU, relu(x));
        CASE(FUNCTION_STEP, x > 0 ? 1 : 0);
        CASE(FUNCTION_ABS, fabsf(x));
        CASE(FUNCTION_SIGMOID, sigmoid(x));
        CASE(FUNCTION_SOFTPLUS, softplus(x));
        CASE(FUNCTION_EXP, expf(x));
        CASE(FUNCTION_LOG, logf(x));
        CASE(FUNCTION_SQRT, sqrtf(x));
        CASE(FUNCTION_GELU, x * normal_below(x));
        CASE(FUNCTION_ADD, x + operand.at[i]);
        CASE(FUNCTION_SUBTRACT, x - operand.at[i]);
        CASE(FUNCTION_SUBTRACT_FROM, operand.at[i] - x);
        CASE(FUNCTION_MULTIPLY, x * operand.at[i]);
        CASE(FUNCTION_DIVIDE, x / operand.at[i]);
        CASE(FUNCTION_DIVIDE_INTO, operand.at[i] / x);
        CASE(FUNCTION_GELU_SLOPE_TIMES, gelu_slope(x) * operand.at[i]);
        CASE(FUNCTION_TIMES_GELU_SLOPE, x * gelu_slope(operand.at[i]));
    }
    return value;
}

KERNEL(chain_kernel)
{
    int width = args.width, offset = thread_number() * width;
    if (offset >= size_of(args.shape))
        return;
    Shape at = args.broadcasts ? position_in(args.shape, offset) : args.shape;
    Quad value = load_operand(&args.operands[0], offset, at, width), operand = value;
    for (int i = 0, next = 1; i < args.length; i++) {
        if (args.links[i].function >= FUNCTION_ADD)
            operand = load_operand(&args.operands[next++], offset, at, width);
        value = apply(args.links[i], value, operand);
    }
    store(args.out, offset, width, value);
}
