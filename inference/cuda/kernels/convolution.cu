#include "inference/cuda/kernels/convolution.h"
#include "inference/cuda/kernels/device.cuh"

/* A tap outside the map is loaded from its start and then dropped, since a branch around each load
 * would make it wait for the one before. */
DEVICE Quad load_if(bool inside, View view, int offset, int width)
{
    Quad quad = load(view, inside ? offset : 0, width);
    EACH (i)
        quad.at[i] = inside ? quad.at[i] : 0;
    return quad;
}

/* Input channel `i` under tap (ky, kx) of the output at `at`; 0 in the padding. */
DEVICE Quad input_under(const ConvolutionArguments *args, Shape at, int ky, int kx, int i)
{
    int row = at.h * args->stride + ky - args->padding;
    int column = at.w * args->stride + kx - args->padding;
    int offset = offset_in(args->input, at.n, row, column, args->depthwise ? at.c : i);
    return load_if(is_inside(args->input, row, column), args->a, offset,
                   args->depthwise ? args->width : 1);
}

DEVICE void convolve(const ConvolutionArguments *args)
{
    int width = args->width, offset = thread_number() * width;
    if (offset >= size_of(args->output))
        return;
    Shape at = position_in(args->output, offset), kernel = args->weights;
    Quad sum = splat(0);
    UNROLLED
    for (int ky = 0; ky < kernel.n; ky++) {
        UNROLLED
        for (int kx = 0; kx < kernel.h; kx++) {
            UNROLLED
            for (int i = 0; i < kernel.w; i++) {
                Quad weight = load(args->b, offset_in(kernel, ky, kx, i, at.c), width);
                sum = multiply_add(input_under(args, at, ky, kx, i), weight, sum);
            }
        }
    }
    if (args->bias.data)
        sum = add(sum, load(args->bias, at.c, width));
    sink_put(args->sink, offset, width, sum);
}

/* What the output pixel at `from`, if there is one, gives back through tap (ky, kx) to the input
 * channels from `from.c` on. */
DEVICE Quad back_through_tap(const ConvolutionArguments *args, Shape from, int ky, int kx, Quad sum)
{
    Shape kernel = args->weights;
    bool inside = ky < kernel.n && kx < kernel.h && is_inside(args->output, from.h, from.w);
    int pixel = offset_in(args->output, from.n, from.h, from.w, 0), width = args->width;
    int tap = inside ? offset_in(kernel, ky, kx, 0, 0) : 0;
    if (args->depthwise)
        return multiply_add(load_if(inside, args->a, pixel + from.c, width),
                            load(args->b, tap + from.c, width), sum);
    for (int o = 0; o < kernel.c; o++) {
        Quad dy = load_if(inside, args->a, pixel + o, 1);
        EACH (i) {
            if (i < width)
                sum.at[i] += dy.at[i] * load_one(args->b, tap + (from.c + i) * kernel.c + o);
        }
    }
    return sum;
}

/* Only every stride-th tap lands on a given pixel. */
DEVICE void find_input_gradient(const ConvolutionArguments *args)
{
    int width = args->width, offset = thread_number() * width;
    if (offset >= size_of(args->input))
        return;
    Shape at = position_in(args->input, offset);
    int stride = args->stride, y = at.h + args->padding, x = at.w + args->padding;
    int row = y / stride, column = x / stride, ky = y % stride, kx = x % stride;
    Quad sum = splat(0);
    UNROLLED
    for (int up = 0; up < args->weights.n; up++) {
        UNROLLED
        for (int left = 0; left < args->weights.h; left++) {
            Shape from = {at.n, row - up, column - left, at.c};
            sum = back_through_tap(args, from, ky + up * stride, kx + left * stride, sum);
        }
    }
    sink_put(args->sink, offset, width, sum);
}

enum {
    RUN = 8 /* pixels whose loads are under way at once */
};

/* A shard takes every shards-th row of the batch. */
DEVICE void find_weight_gradient(const ConvolutionArguments *args)
{
    int width = args->width, offset = thread_number() * width, size = size_of(args->weights);
    if (offset >= args->shards * size)
        return;
    Shape tap = position_in(args->weights, offset % size), output = args->output;
    Quad sum = splat(0);
    for (int row = offset / size; row < output.n * output.h; row += args->shards) {
        for (int first = 0; first < output.w; first += RUN) {
            UNROLLED
            for (int i = 0; i < RUN; i++) {
                Shape at = {row / output.h, row % output.h, first + i, tap.c};
                Quad dy = load_if(at.w < output.w, args->b,
                                  offset_in(output, at.n, at.h, at.w, at.c), width);
                sum = multiply_add(input_under(args, at, tap.n, tap.h, tap.w), dy, sum);
            }
        }
    }
    store(args->sink.out, offset, width, sum);
}

typedef enum {
    FORWARD,
    INPUT_GRADIENT,
    WEIGHT_GRADIENT,
} Direction;

/* Overwrites arguments with the constants that they are known to equal. Weights are fp32, and so
 * are maps of a few channels; `type` is that of the other maps. */
DEVICE ConvolutionArguments specialized(ConvolutionArguments args, Form form, Direction direction,
                                        ElementType type)
{
    Shape weights = {form.window, form.window, form.inputs ? form.inputs : args.weights.w,
                     form.outputs ? form.outputs : args.weights.c};
    args.weights = weights;
    args.depthwise = form.depthwise;
    if (!form.depthwise)
        args.input.c = weights.w;
    int channels = direction == INPUT_GRADIENT && !form.depthwise ? form.inputs : form.outputs;
    args.width = channels % QUAD == 0 ? QUAD : 1;
    args.a.type = direction != WEIGHT_GRADIENT || form.depthwise ? type : TYPE_FLOAT;
    args.b.type = direction == WEIGHT_GRADIENT ? type : TYPE_FLOAT;
    return args;
}

#define DEFINE_DIRECTION(kernel, function, direction, blocks, ...)                        \
    ROOMY_KERNEL(kernel, blocks)                                                          \
    {                                                                                     \
        const Form form = {__VA_ARGS__};                                                  \
        View map = (direction) == WEIGHT_GRADIENT ? args.b : args.a;                      \
        ConvolutionArguments known;                                                       \
        if (form.window == 0) {                                                           \
            function(&args);                                                              \
        } else {                                                                          \
            WITH_CONSTANT_TYPE(map, known = specialized(args, form, direction, map.type); \
                               function(&known))                                          \
        }                                                                                 \
    }

#define DEFINE_FORM(name, ...)                                                             \
    DEFINE_DIRECTION(name##_convolution_kernel, convolve, FORWARD, __VA_ARGS__)            \
    DEFINE_DIRECTION(name##_input_gradient_kernel, find_input_gradient, INPUT_GRADIENT,    \
                     __VA_ARGS__)                                                          \
    DEFINE_DIRECTION(name##_weight_gradient_kernel, find_weight_gradient, WEIGHT_GRADIENT, \
                     __VA_ARGS__)

CONVOLUTION_FORMS(DEFINE_FORM)
