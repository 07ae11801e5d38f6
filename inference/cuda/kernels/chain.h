/* Functions of single elements, several in a row. */
#pragma once

#include "inference/cuda/kernels/view.h"

enum {
    MAX_LINKS = 8,
    MAX_OPERANDS = 5,
};

typedef enum {
    FUNCTION_COPY,
    FUNCTION_AFFINE,
    FUNCTION_RELU,
    FUNCTION_STEP,
    FUNCTION_ABS,
    FUNCTION_SIGMOID,
    FUNCTION_SOFTPLUS,
    FUNCTION_EXP,
    FUNCTION_LOG,
    FUNCTION_SQRT,
    FUNCTION_GELU,

    FUNCTION_ADD, /* from here on, each takes an operand */
    FUNCTION_SUBTRACT,
    FUNCTION_SUBTRACT_FROM,
    FUNCTION_MULTIPLY,
    FUNCTION_DIVIDE,
    FUNCTION_DIVIDE_INTO,
    FUNCTION_GELU_SLOPE_TIMES,
    FUNCTION_TIMES_GELU_SLOPE,
} Function;

typedef struct {
    Function function;
    float scale, shift; /* of FUNCTION_AFFINE */
} Link;

typedef struct {
    View view;
    Shape strides; /* 0 along an axis where it repeats */
    bool repeats;  /* along any */
} Operand;

typedef struct {
    Link links[MAX_LINKS];
    int length;
    Operand operands[MAX_OPERANDS];
    bool broadcasts;
    View out;
    Shape shape;
    int width;
} ChainArguments;

DECLARE_KERNEL(chain_kernel, ChainArguments);
