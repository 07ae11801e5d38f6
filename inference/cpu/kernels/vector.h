/* The vector that every kernel is written in.
 *
 * The files of this folder are compiled once for each instruction level, with CPU_LEVEL naming it.
 * Arithmetic is the compiler's own, on its vector types; the few things that C cannot say are here,
 * and are all that differs between levels. A `count` is how many lanes hold data: LANES or more
 * means all. No kernel touches memory past the end of a tensor. */
#pragma once

#include <math.h>
#include <stdint.h>
#include <string.h>

#include "base/numbers.h"
#include "inference/cpu/kernel.h"

#define GLUE(name, level) name##_##level
#define GLUE_EXPANDED(name, level) GLUE(name, level)
#define AT_LEVEL(name) GLUE_EXPANDED(name, CPU_LEVEL)

/* For functions whose constant arguments must reach their loops. */
#define SPECIALIZED static inline __attribute__((always_inline))
#define UNROLLED _Pragma("GCC unroll 16")

#if defined(__AVX512F__)
#define LANES 16
#define USES_AVX512
#elif defined(LANES)
/* The tests ask for AVX-512's width in plain C, so that any machine checks its tiles and tails. */
#elif defined(__AVX2__)
#define LANES 8
#define USES_AVX2
#else
#define LANES 4
#endif

#if defined(USES_AVX512) || defined(USES_AVX2)
#include <immintrin.h>
#endif

typedef float Vector __attribute__((vector_size(LANES * sizeof(float))));
typedef int32_t Mask __attribute__((vector_size(sizeof(Vector)))); /* what comparisons give */
typedef uint32_t Bits __attribute__((vector_size(sizeof(Vector))));
typedef float Unaligned __attribute__((vector_size(sizeof(Vector)), aligned(sizeof(float))));

SPECIALIZED Vector splat(float value)
{
    return value - (Vector){0};
}

SPECIALIZED Vector load(const float *from)
{
    return *(const Unaligned *)from;
}

SPECIALIZED void store(float *to, Vector value)
{
    *(Unaligned *)to = value;
}

SPECIALIZED Mask first_lanes(size_t count)
{
    static const int32_t numbers[16] = {0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15};
    Mask lanes;
    memcpy(&lanes, numbers, sizeof lanes);
    return lanes < (int32_t)min_size(count, LANES);
}

SPECIALIZED Vector keep_where(Mask mask, Vector value)
{
    return (Vector)(mask & (Mask)value);
}

SPECIALIZED Vector choose(Mask mask, Vector yes, Vector no)
{
    return (Vector)((mask & (Mask)yes) | (~mask & (Mask)no));
}

/* maximum() gives its second operand if either is NaN, so maximum(0, x) lets a NaN through. */

#if defined(USES_AVX512)

SPECIALIZED Vector load_tail(const float *from, size_t count)
{
    return _mm512_maskz_loadu_ps((__mmask16)((1U << count) - 1), from);
}

SPECIALIZED void store_tail(float *to, Vector value, size_t count)
{
    _mm512_mask_storeu_ps(to, (__mmask16)((1U << count) - 1), value);
}

SPECIALIZED Vector maximum(Vector a, Vector b)
{
    return _mm512_max_ps(a, b);
}

SPECIALIZED Vector minimum(Vector a, Vector b)
{
    return _mm512_min_ps(a, b);
}

SPECIALIZED float sum_lanes(Vector value)
{
    return _mm512_reduce_add_ps(value);
}

SPECIALIZED float max_lanes(Vector value)
{
    return _mm512_reduce_max_ps(value);
}

#elif defined(USES_AVX2)

SPECIALIZED Vector load_tail(const float *from, size_t count)
{
    return _mm256_maskload_ps(from, (__m256i)first_lanes(count));
}

SPECIALIZED void store_tail(float *to, Vector value, size_t count)
{
    if (count == 1) /* common, and a masked store takes some twenty cycles on AMD */
        *to = value[0];
    else
        _mm256_maskstore_ps(to, (__m256i)first_lanes(count), value);
}

SPECIALIZED Vector maximum(Vector a, Vector b)
{
    return _mm256_max_ps(a, b);
}

SPECIALIZED Vector minimum(Vector a, Vector b)
{
    return _mm256_min_ps(a, b);
}

SPECIALIZED float sum_lanes(Vector value)
{
    __m128 half = _mm256_castps256_ps128(value) + _mm256_extractf128_ps(value, 1);
    half += _mm_movehl_ps(half, half);
    return half[0] + half[1];
}

SPECIALIZED float max_lanes(Vector value)
{
    __m128 half = _mm_max_ps(_mm256_castps256_ps128(value), _mm256_extractf128_ps(value, 1));
    half = _mm_max_ps(half, _mm_movehl_ps(half, half));
    return max_float(half[0], half[1]);
}

#else

SPECIALIZED Vector load_tail(const float *from, size_t count)
{
    Vector value = {0};
    memcpy(&value, from, count * sizeof *from);
    return value;
}

SPECIALIZED void store_tail(float *to, Vector value, size_t count)
{
    memcpy(to, &value, count * sizeof *to);
}

SPECIALIZED Vector maximum(Vector a, Vector b)
{
    return choose(a > b, a, b);
}

SPECIALIZED Vector minimum(Vector a, Vector b)
{
    return choose(a < b, a, b);
}

SPECIALIZED float sum_lanes(Vector value)
{
    float sum = value[0];
    for (int i = 1; i < LANES; i++)
        sum += value[i];
    return sum;
}

SPECIALIZED float max_lanes(Vector value)
{
    float max = value[0];
    for (int i = 1; i < LANES; i++)
        max = max_float(max, value[i]);
    return max;
}

#endif

/* The other lanes are 0. */
SPECIALIZED Vector load_some(const float *from, size_t count)
{
    return __builtin_expect(count >= LANES, 1) ? load(from) : load_tail(from, count);
}

SPECIALIZED Vector load_or(const float *from, size_t count, float filler)
{
    if (__builtin_expect(count >= LANES, 1))
        return load(from);
    return choose(first_lanes(count), load_tail(from, count), splat(filler));
}

SPECIALIZED void store_some(float *to, Vector value, size_t count)
{
    if (__builtin_expect(count >= LANES, 1))
        store(to, value);
    else
        store_tail(to, value, count);
}

/* The lanes of two vectors by turns: their first halves, and their second. */
#if LANES == 16
#define FIRST_HALVES 0, 16, 1, 17, 2, 18, 3, 19, 4, 20, 5, 21, 6, 22, 7, 23
#define SECOND_HALVES 8, 24, 9, 25, 10, 26, 11, 27, 12, 28, 13, 29, 14, 30, 15, 31
#elif LANES == 8
#define FIRST_HALVES 0, 8, 1, 9, 2, 10, 3, 11
#define SECOND_HALVES 4, 12, 5, 13, 6, 14, 7, 15
#else
#define FIRST_HALVES 0, 4, 1, 5
#define SECOND_HALVES 2, 6, 3, 7
#endif

/* Each perfect shuffle turns the bits of a value's index by one place. */
SPECIALIZED void transpose_square(Vector rows[LANES])
{
    UNROLLED
    for (int turned = 1; turned < LANES; turned *= 2) {
        Vector shuffled[LANES];
        UNROLLED
        for (int i = 0; i < LANES / 2; i++) {
            Vector upper = rows[i], lower = rows[i + LANES / 2];
            shuffled[2 * i] = __builtin_shufflevector(upper, lower, FIRST_HALVES);
            shuffled[2 * i + 1] = __builtin_shufflevector(upper, lower, SECOND_HALVES);
        }
        UNROLLED
        for (int i = 0; i < LANES; i++)
            rows[i] = shuffled[i];
    }
}

/* bf16 is the upper half of a float, rounded to the nearest, and ties to even. A lane can hold a
 * pair of them, and dot_bf16() adds a.low * b.low + a.high * b.high to a sum. */

typedef uint16_t Halves __attribute__((vector_size(sizeof(Vector) / 2), aligned(sizeof(uint16_t))));

#ifdef __AVX512BF16__

#define MULTIPLIES_BF16 true

SPECIALIZED void store_bf16(uint16_t *to, Vector value)
{
    *(Halves *)to = (Halves)_mm512_cvtneps_pbh(value);
}

SPECIALIZED Vector pair_bf16(Vector low, Vector high)
{
    static const uint16_t interleaving[32] = {
        0, 16, 1, 17, 2,  18, 3,  19, 4,  20, 5,  21, 6,  22, 7,  23,
        8, 24, 9, 25, 10, 26, 11, 27, 12, 28, 13, 29, 14, 30, 15, 31,
    };
    __m512i both = (__m512i)_mm512_cvtne2ps_pbh(high, low);
    return (Vector)_mm512_permutexvar_epi16(_mm512_loadu_si512(interleaving), both);
}

SPECIALIZED Vector dot_bf16(Vector sum, Vector a, Vector b)
{
    return _mm512_dpbf16_ps(sum, (__m512bh)a, (__m512bh)b);
}

#else

#define MULTIPLIES_BF16 false

SPECIALIZED Bits round_bf16(Vector value)
{
    return ((Bits)value + 0x7fff + ((Bits)value >> 16 & 1)) >> 16;
}

SPECIALIZED void store_bf16(uint16_t *to, Vector value)
{
    *(Halves *)to = __builtin_convertvector(round_bf16(value), Halves);
}

SPECIALIZED Vector pair_bf16(Vector low, Vector high)
{
    return (Vector)(round_bf16(low) | round_bf16(high) << 16);
}

SPECIALIZED Vector dot_bf16(Vector sum, Vector a, Vector b)
{
    sum += (Vector)((Bits)a & 0xffff0000) * (Vector)((Bits)b & 0xffff0000);
    return sum + (Vector)((Bits)a << 16) * (Vector)((Bits)b << 16);
}

#endif

/* A lane can also hold four bytes, and these add their four products to a whole number: a's bytes
 * are unsigned and b's signed. Both are exact; the second needs a processor with VNNI. */

SPECIALIZED Vector dot_int8(Vector sum, Vector a, Vector b)
{
    Mask total = (Mask)sum;
    UNROLLED
    for (int bit = 0; bit < 32; bit += 8)
        total += ((Mask)a >> bit & 0xff) * ((Mask)((Bits)b << (24 - bit)) >> 24);
    return (Vector)total;
}

SPECIALIZED Vector dot_vnni(Vector sum, Vector a, Vector b)
{
#if defined(USES_AVX512)
    __asm__("vpdpbusd %2, %1, %0" : "+v"(sum) : "v"(a), "v"(b));
#elif defined(USES_AVX2)
    __asm__("%{vex%} vpdpbusd %2, %1, %0" : "+x"(sum) : "x"(a), "x"(b));
#else
    sum = dot_int8(sum, a, b);
#endif
    return sum;
}

/* Where a result goes, by way of what was fused into its node. */
typedef struct {
    float *out;
    const float *addend;
    bool rectify;
} Sink;

/* Starting `offset` elements into the result. */
SPECIALIZED Sink sink_of(const Call *call, size_t offset)
{
    const float *addend = call->in[ADDEND];
    return (Sink){call->out + offset, addend ? addend + offset : NULL, call->node->rectify};
}

SPECIALIZED void sink_put(Sink sink, size_t offset, Vector value, size_t count)
{
    if (sink.addend)
        value += load_some(sink.addend + offset, count);
    if (sink.rectify)
        value = maximum(splat(0), value);
    store_some(sink.out + offset, value, count);
}

SPECIALIZED void sink_put_one(Sink sink, size_t offset, float value)
{
    if (sink.addend)
        value += sink.addend[offset];
    sink.out[offset] = sink.rectify ? max_float(0, value) : value;
}

/* Splitting work into tasks. */

enum {
    TASK_ELEMENTS = 4096 /* enough to hide a task's overhead, few enough to share out evenly */
};

typedef struct {
    size_t begin, end;
} Span;

/* The `index`th piece of `total`, cut into pieces of `size`. */
SPECIALIZED Span piece_of(size_t total, size_t size, size_t index)
{
    return (Span){index * size, min_size((index + 1) * size, total)};
}

/* The `index`th of `count` nearly equal shares. */
SPECIALIZED Span share_of(size_t total, size_t count, size_t index)
{
    return (Span){total * index / count, total * (index + 1) / count};
}

/* How many rows of this length make a task. */
SPECIALIZED size_t rows_per_task(size_t row_length)
{
    return divide_up(TASK_ELEMENTS, row_length);
}

/* Adds `count` partial results of `size` values each, in order, over a span of those values. */
SPECIALIZED void add_up(Sink total, const float *parts, size_t count, size_t size, Span span)
{
    for (size_t i = span.begin; i < span.end; i += LANES) {
        Vector sum = {0};
        for (size_t part = 0; part < count; part++)
            sum += load_some(parts + part * size + i, span.end - i);
        sink_put(total, i, sum, span.end - i);
    }
}
