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

/* The kernels are built for each of these forms, with whatever is known as a constant, so that a
 * window's loads are all under way at once. 0 channels are any multiple of QUAD, and the last form
 * takes every layer that is left. The columns: a name, the blocks of ROOMY_KERNEL(), and a Form. */
#define CONVOLUTION_FORMS(FORM)        \
    FORM(depthwise3, 3, 3, 1, 0, true) \
    FORM(depthwise5, 2, 5, 1, 0, true) \
    FORM(stem, 2, 3, 3, 0, false)      \
    FORM(gate, 1, 7, 2, 1, false)      \
    FORM(head, 4, 1, 0, 1, false)      \
    FORM(squeeze, 4, 1, 0, 2, false)   \
    FORM(excite, 4, 1, 2, 0, false)    \
    FORM(general, 4, 0, 0, 0, false)

typedef struct {
    int window, inputs, outputs;
    bool depthwise;
} Form;

#define DECLARE_FORM(name, ...)                                         \
    DECLARE_KERNEL(name##_convolution_kernel, ConvolutionArguments);    \
    DECLARE_KERNEL(name##_input_gradient_kernel, ConvolutionArguments); \
    DECLARE_KERNEL(name##_weight_gradient_kernel, ConvolutionArguments);
CONVOLUTION_FORMS(DECLARE_FORM)
