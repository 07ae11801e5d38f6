/* The optimiser, for all tensors at once. Tables on the card tell each block what it is to do. */
#pragma once

#include "inference/cuda/kernels/view.h"

/* A block applies some neighbouring rows of a table, in order, to one stretch of their tensors. */
typedef struct {
    int first, count;
    int offset, size, width;
} Task;

typedef struct {
    Memory memory;
    const Task *tasks;
    const Spot *tensors;
    View sums; /* one for each block */
} SquaresArguments;

DECLARE_KERNEL(squares_kernel, SquaresArguments);

typedef enum {
    WRITE_BLEND,
    WRITE_BLEND_SCALED,
    WRITE_BLEND_SQUARED,
    WRITE_ADAMW,
} WriteKind;

enum {
    WRITE_INPUTS = 4
};

typedef struct {
    WriteKind kind;
    Spot in[WRITE_INPUTS]; /* as its node has them */
    float rate_factor, weight_decay;
} Write;

typedef struct {
    Memory memory;
    const Task *tasks;
    const Write *writes;
} WritesArguments;

DECLARE_KERNEL(writes_kernel, WritesArguments);
