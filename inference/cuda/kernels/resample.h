/* Each result is a weighted sum over a rectangle of the source, by tables of the op's own weights.
 */
#pragma once

#include "inference/cuda/kernels/view.h"

/* The source positions that make one result position, and where their weights start. */
typedef struct {
    int first, count, weights;
} Reach;

typedef struct {
    const Reach *reaches;
    const float *weights;
    int longest; /* of the reaches */
} Axis;

typedef struct {
    View x;
    Sink sink;
    Shape from, to;
    Axis rows, columns;
    int width;
    int team; /* threads of one warp, which share the rows of a large rectangle */
} ResampleArguments;

DECLARE_KERNEL(resample_kernel, ResampleArguments);
