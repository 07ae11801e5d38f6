/* The dialect that kernels are written in: C that nvcc and a C compiler both accept.
 *
 * The tests compile the same source for the host, where tests/cuda/shim.h supplies what is defined
 * for nvcc below. Kernels use nothing else of CUDA but the thread's and the block's index,
 * __syncthreads() and __shfl_xor_sync(). Tensor cores are left to cuDNN and cuBLASLt. */
#pragma once

#include <math.h>
#include <stdint.h>

#include "inference/cuda/kernels/view.h"

#ifdef __CUDACC__

#include <cuda_bf16.h>
#include <cuda_fp16.h>

/* The body finds its struct of arguments in `args`. */
#define KERNEL(name) BOUNDED_KERNEL(name, BLOCK)
#define BOUNDED_KERNEL(name, ...)                             \
    extern "C" __global__ void __launch_bounds__(__VA_ARGS__) \
        name(const __grid_constant__ name##_arguments args)

/* Left alone, ptxas saves registers by putting loads off. This lets it use as many as leave room
 * for so many blocks on a multiprocessor. */
#define ROOMY_KERNEL(name, blocks) BOUNDED_KERNEL(name, BLOCK, blocks)

#define DEVICE static __device__ __forceinline__
#define UNROLLED _Pragma("unroll")

/* An array that the block's threads share. */
#define SHARED(Type, name, count) __shared__ Type name[count]

/* Around every address on the card that a kernel follows, so that the shim can check it. */
#define ON_CARD(pointer) (pointer)

DEVICE uint16_t bf16_from_float(float value)
{
    return __bfloat16_as_ushort(__float2bfloat16_rn(value));
}

DEVICE uint16_t fp16_from_float(float value)
{
    return __half_as_ushort(__float2half_rn(value));
}

DEVICE float float_from_fp16(uint16_t bits)
{
    return __half2float(__ushort_as_half(bits));
}

#endif

/* Neighbouring values. A `width` says how many count: QUAD, or else 1. */
typedef struct __attribute__((aligned(16))) {
    float at[QUAD];
} Quad;

typedef struct __attribute__((aligned(8))) {
    uint16_t at[QUAD];
} HalfQuad;

/* NOLINTBEGIN(bugprone-macro-parentheses): it declares its argument. */
#define EACH(lane) \
    UNROLLED       \
    for (int lane = 0; lane < QUAD; lane++)
/* NOLINTEND(bugprone-macro-parentheses) */

/* Compiles a statement once for each type, in which the view's type is a constant. Its loads then
 * need no branch, so they can all be under way before the first has arrived. */
#define WITH_CONSTANT_TYPE(view, ...)      \
    if ((view).type == TYPE_BF16) {        \
        (view).type = TYPE_BF16;           \
        __VA_ARGS__;                       \
    } else if ((view).type == TYPE_FP16) { \
        (view).type = TYPE_FP16;           \
        __VA_ARGS__;                       \
    } else {                               \
        (view).type = TYPE_FLOAT;          \
        __VA_ARGS__;                       \
    }

#define WHOLE_WARP 0xffffffff

DEVICE int thread_number(void)
{
    return (int)(blockIdx.x * BLOCK + threadIdx.x);
}

DEVICE int size_of(Shape shape)
{
    return shape.n * shape.h * shape.w * shape.c;
}

DEVICE int offset_in(Shape shape, int n, int y, int x, int c)
{
    return ((n * shape.h + y) * shape.w + x) * shape.c + c;
}

DEVICE Shape position_in(Shape shape, int offset)
{
    unsigned pixel = (unsigned)offset / shape.c, row = pixel / shape.w, frame = row / shape.h;
    Shape at = {(int)frame, (int)(row - frame * shape.h), (int)(pixel - row * shape.w),
                (int)(offset - pixel * shape.c)};
    return at;
}

DEVICE bool is_inside(Shape shape, int y, int x)
{
    return (unsigned)y < (unsigned)shape.h && (unsigned)x < (unsigned)shape.w;
}

DEVICE View view_at(Memory memory, Spot spot)
{
    View view = {(spot.is_leaf ? memory.leaves : memory.workspace) + spot.offset, spot.type};
    return view;
}

/* Among the lanes that lie `apart` within each `span`, both powers of two. All lanes must call. */
DEVICE float sum_over_lanes(float value, int apart, int span)
{
    for (int distance = span / 2; distance >= apart; distance /= 2)
        value += __shfl_xor_sync(WHOLE_WARP, value, distance);
    return value;
}

/* Likewise, among all lanes of each span. */
DEVICE float max_over_lanes(float value, int span)
{
    for (int distance = span / 2; distance > 0; distance /= 2)
        value = fmaxf(value, __shfl_xor_sync(WHOLE_WARP, value, distance));
    return value;
}

DEVICE Quad splat(float value)
{
    Quad quad = {{value, value, value, value}};
    return quad;
}

DEVICE Quad add(Quad a, Quad b)
{
    EACH (i)
        a.at[i] += b.at[i];
    return a;
}

DEVICE Quad multiply(Quad a, Quad b)
{
    EACH (i)
        a.at[i] *= b.at[i];
    return a;
}

DEVICE Quad multiply_add(Quad a, Quad b, Quad sum)
{
    EACH (i)
        sum.at[i] += a.at[i] * b.at[i];
    return sum;
}

/* Unlike fmaxf(0, x), this lets a NaN through. */
DEVICE float relu(float x)
{
    return x < 0 ? 0 : x;
}

DEVICE float sigmoid(float x)
{
    return 1 / (1 + expf(-x));
}

DEVICE float softplus(float x)
{
    return relu(x) + log1pf(expf(-fabsf(x)));
}

DEVICE float widen(uint16_t bits, ElementType type)
{
    return type == TYPE_BF16 ? __uint_as_float((uint32_t)bits << 16) : float_from_fp16(bits);
}

DEVICE uint16_t narrow(float value, ElementType type)
{
    return type == TYPE_BF16 ? bf16_from_float(value) : fp16_from_float(value);
}

DEVICE float load_one(View view, int offset)
{
    if (view.type == TYPE_FLOAT)
        return ((const float *)ON_CARD(view.data))[offset];
    return widen(((const uint16_t *)ON_CARD(view.data))[offset], view.type);
}

DEVICE void store_one(View view, int offset, float value)
{
    if (view.type == TYPE_FLOAT)
        ((float *)ON_CARD(view.data))[offset] = value;
    else
        ((uint16_t *)ON_CARD(view.data))[offset] = narrow(value, view.type);
}

/* The offset is a multiple of the width. At a width of 1, every lane gets the value. */
DEVICE Quad load(View view, int offset, int width)
{
    if (width == 1)
        return splat(load_one(view, offset));
    if (view.type == TYPE_FLOAT)
        return *(const Quad *)((const float *)ON_CARD(view.data) + offset);
    HalfQuad halves = *(const HalfQuad *)((const uint16_t *)ON_CARD(view.data) + offset);
    Quad quad;
    EACH (i)
        quad.at[i] = widen(halves.at[i], view.type);
    return quad;
}

DEVICE void load_each(View view, const int offsets[QUAD], int width, Quad quads[QUAD])
{
    EACH (i)
        quads[i] = load(view, offsets[i], width);
}

/* Four loads for the wait of one. */
DEVICE void load_together(View view, const int offsets[QUAD], int width, Quad quads[QUAD])
{
    if (width == 1) {
        WITH_CONSTANT_TYPE(view, load_each(view, offsets, 1, quads))
    } else {
        WITH_CONSTANT_TYPE(view, load_each(view, offsets, QUAD, quads))
    }
}

DEVICE void store(View view, int offset, int width, Quad quad)
{
    if (width == 1) {
        store_one(view, offset, quad.at[0]);
    } else if (view.type == TYPE_FLOAT) {
        *(Quad *)((float *)ON_CARD(view.data) + offset) = quad;
    } else {
        HalfQuad halves;
        EACH (i)
            halves.at[i] = narrow(quad.at[i], view.type);
        *(HalfQuad *)((uint16_t *)ON_CARD(view.data) + offset) = halves;
    }
}

DEVICE void sink_put(Sink sink, int offset, int width, Quad quad)
{
    if (sink.addend.data)
        quad = add(quad, load(sink.addend, offset, width));
    EACH (i)
        quad.at[i] = sink.rectify ? relu(quad.at[i]) : quad.at[i];
    store(sink.out, offset, width, quad);
}
