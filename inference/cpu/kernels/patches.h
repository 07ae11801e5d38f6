/* A convolution is a matrix product whose left factor has one row for each output pixel: the patch
 * of the input under the kernel. Only a block of those rows is ever built, in the cache. */
#pragma once

#include "inference/cpu/kernels/vector.h"

#define patches_gather AT_LEVEL(patches_gather)
#define patches_scatter AT_LEVEL(patches_scatter)

SPECIALIZED size_t patch_length(const Convolution *conv)
{
    return shape_pixels(conv->weights);
}

/* Room for a patch and for gathering to overrun it, which also keeps rows out of one cache set. */
SPECIALIZED size_t patch_stride(size_t length)
{
    return round_up(length, LANES) + LANES;
}

/* Whether the input already is that matrix. */
SPECIALIZED bool patches_are_pixels(const Convolution *conv)
{
    return conv->weights.n == 1 && conv->weights.h == 1 && conv->stride == 1;
}

/* The convolution whose patches are the pixels of this shape. */
SPECIALIZED Convolution pointwise_convolution(Shape input, int outputs)
{
    return (Convolution){input, {1, 1, input.c, outputs}, {input.n, input.h, input.w, outputs}, 1};
}

/* `pixels` counts output pixels through the whole batch. Rows are patch_stride() apart. */
void patches_gather(const Convolution *conv, const float *input, Span pixels, float *rows);

/* The transpose: adds each row to the pixels of its patch. */
void patches_scatter(const Convolution *conv, const float *rows, Span pixels, float *input);
