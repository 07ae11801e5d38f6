/* Batch normalisation's two passes over the activations. Its two sums are in reduce.cu. */
#pragma once

#include "inference/cuda/kernels/view.h"

typedef struct {
    View affine, moments;
    int channels;
    float epsilon;
    bool relu;
} Norm;

typedef struct {
    Norm norm;
    View x, out;
    int size, width;

    /* For the gradient. */
    View dy, affine_gradient;
    float pixel_share; /* of the batch, or 0 where the moments are not the batch's own */
} NormArguments;

DECLARE_KERNEL(norm_kernel, NormArguments);
DECLARE_KERNEL(norm_gradient_kernel, NormArguments);
