/* Matmul by its definition, for a product that cuBLASLt has no algorithm for. */
#pragma once

#include "inference/cuda/kernels/view.h"

/* A factor, with its steps from frame to frame, along the result's axis, and along the sum. */
typedef struct {
    View view;
    int frame, across, along;
} Factor;

typedef struct {
    Factor left, right;
    int frames, rows, columns, depth;
    Sink sink;
} PlainProductArguments;

DECLARE_KERNEL(plain_product_kernel, PlainProductArguments);
