/* The softmax of one row. */
#pragma once

#include "inference/cpu/kernels/functions.h"

/* Of sign * x. */
SPECIALIZED float largest(const float *x, size_t size, float sign)
{
    Vector max = splat(-INFINITY);
    for (size_t i = 0; i < size; i += LANES)
        max = maximum(max, sign * load_or(x + i, size - i, x[0]));
    return max_lanes(max);
}

/* Of x times a positive scale. `y` may be `x`. */
SPECIALIZED void softmax_row(const float *x, float *y, size_t size, float scale)
{
    /* Smaller shares count for nothing, and their products would be subnormal, which is slow. */
    const float lowest = -40;
    float max = largest(x, size, 1);
    Vector sum = {0};
    for (size_t i = 0; i < size; i += LANES) {
        Vector below = (load_or(x + i, size - i, -INFINITY) - max) * scale;
        Vector power = exponential_in_range(maximum(splat(lowest), below));
        sum += power;
        store_some(y + i, power, size - i);
    }
    float share = 1 / sum_lanes(sum);
    for (size_t i = 0; i < size; i += LANES)
        store_some(y + i, load_some(y + i, size - i) * share, size - i);
}
