/* Convolution by its definition, for the layers that tensor cores cannot help: depthwise ones, and
 * those with a few channels on either side. A thread takes neighbouring channels of one result. */
#pragma once

#include "inference/cuda/kernels/view.h"

typedef struct {
    Shape input, weights, output;
    int stride, padding;
    bool depthwise;

    View a, b, bias; /* the node's inputs */
    Sink sink;
    int width;
    int shards; /* of the pixels, for the weights' gradient, which gives a result for each */
} ConvolutionArguments;

DECLARE_KERNEL(convolution_kernel, ConvolutionArguments);
DECLARE_KERNEL(input_gradient_kernel, ConvolutionArguments);
DECLARE_KERNEL(weight_gradient_kernel, ConvolutionArguments);
