/* A product's factors as int8: ops/int8.h gives the levels, and gemm.h where they go. */
#include "inference/cpu/kernels/functions.h"
#include "inference/cpu/kernels/gemm.h"
#include "inference/ops/int8.h"

SPECIALIZED Mask levels_of(Vector half_steps)
{
    Mask whole = __builtin_convertvector(half_steps, Mask);
    return INT8_LEVEL(whole);
}

SPECIALIZED Bits in_byte(Mask levels, int byte)
{
    return ((Bits)levels & 0xff) << 8 * byte;
}

void gemm_quantize_row(float *to, const float *from, size_t depth)
{
    size_t words = depth / 4;
    Vector highest = load(from), lowest = highest;
    for (size_t k = 0; k < depth; k += 4 * LANES) {
        Vector a = load(from + k), b = load(from + k + LANES);
        Vector c = load(from + k + 2 * LANES), d = load(from + k + 3 * LANES);
        highest = maximum(highest, maximum(maximum(a, b), maximum(c, d)));
        lowest = minimum(lowest, minimum(minimum(a, b), minimum(c, d)));
    }
    float start = -max_lanes(-lowest), span = max_lanes(highest) - start;
    float gain = int8_gain(span, TOP_INPUT_LEVEL);

    for (size_t k = 0; k < words; k += LANES) {
        Bits word = {0};
        UNROLLED
        for (int byte = 0; byte < 4; byte++) {
            word |= in_byte(levels_of((load(from + k + byte * words) - start) * gain), byte);
            __builtin_prefetch(from + depth + 4 * k + byte * LANES); /* the next row */
        }
        store(to + k, (Vector)word);
    }
    to[words] = span / TOP_INPUT_LEVEL;
    to[words + 1] = start;
}

void gemm_quantize_columns(float *panel, Matrix b, size_t depth, size_t width)
{
    size_t words = depth / 4;
    Vector largest = {0}, gain;
    for (size_t k = 0; k < depth; k++)
        largest = maximum(largest, absolute(load_some(b.values + k * b.row_stride, width)));
    for (int lane = 0; lane < LANES; lane++)
        gain[lane] = int8_gain(largest[lane], TOP_WEIGHT_LEVEL);

    Mask total = {0};
    for (size_t k = 0; k < words; k++) {
        Bits word = {0};
        for (int byte = 0; byte < 4; byte++) {
            const float *row = b.values + (k + byte * words) * b.row_stride;
            Mask levels = levels_of(load_some(row, width) * gain);
            word |= in_byte(levels, byte);
            total += levels;
        }
        store(panel + k * PANEL, (Vector)word);
    }
    Vector step = largest / (float)TOP_WEIGHT_LEVEL;
    store(panel + words * PANEL, step);
    store(panel + (words + 1) * PANEL, step * __builtin_convertvector(total, Vector));
}
