/* Standardising an image, stretching a map, and softmax. */
#pragma once

#include "inference/cuda/kernels/view.h"

typedef struct {
    const unsigned char *image;
    View out;
    float scale[3], shift[3];
    int size, width;
} StandardizeArguments;

DECLARE_KERNEL(standardize_kernel, StandardizeArguments);

typedef struct {
    View x, extremes, out; /* for each frame, the largest -x and the largest x */
    float epsilon;
    int size, frame_size, width;
} StretchArguments;

DECLARE_KERNEL(stretch_kernel, StretchArguments);

/* A warp takes a row. */
typedef struct {
    View x, out;
    int rows, length;
} SoftmaxArguments;

DECLARE_KERNEL(softmax_kernel, SoftmaxArguments);
