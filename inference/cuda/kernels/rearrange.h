/* Cropping, padding, joining and regridding are all one thing: some boxes, each placed somewhere
 * over the result, which is zero where none lies. */
#pragma once

#include "inference/cuda/kernels/view.h"

enum {
    MAX_BOXES = 5
};

typedef struct {
    View view;
    Shape shape, corner; /* which may lie outside the result */
} Box;

typedef struct {
    Box boxes[MAX_BOXES];
    int count;
    Sink sink;
    Shape shape;
    int width;
} RearrangeArguments;

DECLARE_KERNEL(rearrange_kernel, RearrangeArguments);
