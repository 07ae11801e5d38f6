/* Copies a matrix between the form that we keep it in and the one that a library takes or gives. */
#pragma once

#include "inference/cuda/kernels/view.h"

typedef struct {
    View from;
    View bias; /* optional: a value for each column */
    Sink sink;
    int rows, columns; /* of the result */
    bool transposes;   /* then the width is 1 */
    int width;
} ConvertArguments;

DECLARE_KERNEL(convert_kernel, ConvertArguments);
