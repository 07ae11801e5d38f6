/* A thread takes some channels of one square of four pixels. */
#pragma once

#include "inference/cuda/kernels/view.h"

typedef struct {
    View x, dy; /* with dy, the result is the gradient of x */
    Sink sink;
    Shape large, small;
    int width;
} MaxPoolArguments;

DECLARE_KERNEL(max_pool_kernel, MaxPoolArguments);
