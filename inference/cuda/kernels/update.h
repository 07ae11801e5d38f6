/* The optimiser's writes to state. */
#pragma once

#include "inference/cuda/kernels/view.h"

typedef struct {
    View state, target, share;
    int size, width;
} BlendArguments;

DECLARE_KERNEL(blend_kernel, BlendArguments);

typedef struct {
    View state, mean, square, schedule;
    float rate_factor, weight_decay, epsilon;
    int size, width;
} AdamwArguments;

DECLARE_KERNEL(adamw_kernel, AdamwArguments);
