#include "inference/cuda/kernels/convolution.h"
#include "inference/cuda/kernels/device.cuh"

/* Input channel `i` under tap (ky, kx) of the output at `at`; 0 in the padding. */
DEVICE Quad input_under(const ConvolutionArguments *args, Shape at, int ky, int kx, int i)
{
    int row = at.h * args->stride + ky - args->padding;
    int column = at.w * args->stride + kx - args->padding;
    if (row < 0 || row >= args->input.h || column < 0 || column >= args->input.w)
        return splat(0);
    int pixel = offset_in(args->input, at.n, row, column, 0);
    return args->depthwise ? load(args->a, pixel + at.c, args->width) : load(args->a, pixel + i, 1);
}

KERNEL(convolution_kernel)
{
    int width = args.width, offset = thread_number() * width;
    if (offset >= size_of(args.output))
        return;
    Shape at = position_in(args.output, offset), kernel = args.weights;
    Quad sum = args.bias.data ? load(args.bias, at.c, width) : splat(0);
    for (int ky = 0; ky < kernel.n; ky++) {
        for (int kx = 0; kx < kernel.h; kx++) {
            for (int i = 0; i < kernel.w; i++) {
                Quad weight = load(args.b, offset_in(kernel, ky, kx, i, at.c), width);
                sum = multiply_add(input_under(&args, at, ky, kx, i), weight, sum);
            }
        }
    }
    sink_put(args.sink, offset, width, sum);
}

/* What one output pixel gives back, through one tap, to the input channels from `channel` on. */
DEVICE Quad back_through_tap(const ConvolutionArguments *args, int pixel, int tap, int channel,
                             Quad sum)
{
    int width = args->width, outputs = args->output.c;
    if (args->depthwise)
        return multiply_add(load(args->a, pixel + channel, width),
                            load(args->b, tap + channel, width), sum);
    for (int o = 0; o < outputs; o++) {
        float dy = load_one(args->a, pixel + o);
        EACH (i) {
            if (i < width)
                sum.at[i] += dy * load_one(args->b, tap + (channel + i) * outputs + o);
        }
    }
    return sum;
}

/* Only every stride-th tap lands on a given pixel. */
KERNEL(input_gradient_kernel)
{
    int width = args.width, offset = thread_number() * width;
    if (offset >= size_of(args.input))
        return;
    Shape at = position_in(args.input, offset), kernel = args.weights;
    int stride = args.stride, y = at.h + args.padding, x = at.w + args.padding;
    Quad sum = splat(0);
    for (int ky = y % stride, row = y / stride; ky < kernel.n && row >= 0; ky += stride, row--) {
        for (int kx = x % stride, column = x / stride; kx < kernel.h && column >= 0;
             kx += stride, column--) {
            if (row < args.output.h && column < args.output.w)
                sum = back_through_tap(&args, offset_in(args.output, at.n, row, column, 0),
                                       offset_in(kernel, ky, kx, 0, 0), at.c, sum);
        }
    }
    sink_put(args.sink, offset, width, sum);
}

/* A shard takes every shards-th row of the batch. */
KERNEL(weight_gradient_kernel)
{
    int width = args.width, offset = thread_number() * width, size = size_of(args.weights);
    if (offset >= args.shards * size)
        return;
    Shape tap = position_in(args.weights, offset % size), output = args.output;
    Quad sum = splat(0);
    for (int row = offset / size; row < output.n * output.h; row += args.shards) {
        Shape at = {row / output.h, row % output.h, 0, tap.c};
        for (; at.w < output.w; at.w++) {
            Quad dy = load(args.b, offset_in(output, at.n, at.h, at.w, at.c), width);
            sum = multiply_add(input_under(&args, at, tap.n, tap.h, tap.w), dy, sum);
        }
    }
    store(args.sink.out, offset, width, sum);
}
