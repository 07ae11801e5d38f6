/* Elementary functions of vectors, good to a few units in the last place. */
#pragma once

#include "inference/cpu/kernels/vector.h"

SPECIALIZED Vector absolute(Vector x)
{
    return (Vector)((Bits)x & 0x7fffffff);
}

SPECIALIZED Vector square_root(Vector x)
{
    Vector root;
    for (int i = 0; i < LANES; i++) /* which the compiler turns into one instruction */
        root[i] = sqrtf(x[i]);
    return root;
}

/* exp(x) = 2^n exp(r), with n = round(x / ln 2) and |r| at most ln 2 / 2. For x from -87 to 88. */
SPECIALIZED Vector exponential_in_range(Vector x)
{
    const float rounder = 0x1.8p23f; /* adding this leaves an integer in the low bits */
    const float ln2_high = 0x1.62e4p-1f, ln2_low = 0x1.7f7d1cp-20f;
    Vector shifted = x * (float)M_LOG2E + rounder, n = shifted - rounder;
    Vector r = x - n * ln2_high - n * ln2_low;
    Vector series = splat(1.0f / 720);
    series = series * r + 1.0f / 120;
    series = series * r + 1.0f / 24;
    series = series * r + 1.0f / 6;
    series = series * r + 0.5f;
    series = series * r + 1;
    series = series * r + 1;
    return series * (Vector)(((Bits)shifted + 127) << 23);
}

/* Saturates short of infinity and of the subnormal numbers. */
SPECIALIZED Vector exponential(Vector x)
{
    return exponential_in_range(-maximum(splat(-88), -maximum(splat(-87), x)));
}

/* For x from -126 to 127. It is cheaper, since x less the nearest integer is exact. */
SPECIALIZED Vector power_of_two(Vector x)
{
    const float rounder = 0x1.8p23f;
    Vector shifted = x + rounder, r = x - (shifted - rounder);
    Vector series = splat(0.00132647272f); /* fitted for the least relative error */
    series = series * r + 0.00967151266f;
    series = series * r + 0.0555073374f;
    series = series * r + 0.240222421f;
    series = series * r + 0.693146978f;
    series = series * r + 1;
    return (Vector)((Bits)series + ((Bits)shifted << 23));
}

/* 2^x to one part in ten thousand, for what is then rounded to bf16. It stops at 2^-58: less would
 * count for nothing beside 1, and could give subnormal products, which are slow. */
SPECIALIZED Vector rough_power_of_two(Vector x)
{
    const float rounder = 0x1.8p23f;
    x = maximum(splat(-58), x);
    Vector shifted = x + rounder, r = x - (shifted - rounder);
    Vector series = ((0.05500893f * r + 0.24221096f) * r + 0.69328293f) * r + 1;
    return series * (Vector)(((Bits)shifted + 127) << 23);
}

/* log((1 + s) / (1 - s)), for |s| up to a third. */
SPECIALIZED Vector log_of_ratio(Vector s)
{
    Vector series = splat(2.0f / 13);
    UNROLLED
    for (int power = 11; power >= 1; power -= 2)
        series = series * (s * s) + 2.0f / power;
    return series * s;
}

/* x = 2^n m, with m between the square roots of a half and of two. */
SPECIALIZED Vector logarithm(Vector x)
{
    Mask n = ((Mask)x - (Mask)splat((float)M_SQRT1_2)) >> 23;
    Vector m = (Vector)((Bits)x - ((Bits)n << 23));
    return __builtin_convertvector(n, Vector) * (float)M_LN2 + log_of_ratio((m - 1) / (m + 1));
}

SPECIALIZED Vector sigmoid(Vector x)
{
    return 1 / (1 + exponential(-x));
}

SPECIALIZED Vector softplus(Vector x)
{
    Vector small = exponential(-absolute(x));
    return maximum(splat(0), x) + log_of_ratio(small / (2 + small));
}

typedef struct {
    Vector below, density;
} Normal;

/* The standard normal distribution at x, by Abramowitz and Stegun's formula 26.2.17. */
SPECIALIZED Normal normal(Vector x)
{
    Vector density = exponential_in_range(maximum(splat(-40), -0.5f * x * x)) * 0.39894228f;
    Vector t = 1 / (1 + 0.2316419f * absolute(x));
    Vector series = splat(1.330274429f);
    series = series * t - 1.821255978f;
    series = series * t + 1.781477937f;
    series = series * t - 0.356563782f;
    series = series * t + 0.319381530f;
    Vector tail = density * series * t;
    return (Normal){choose(x < 0, tail, 1 - tail), density};
}

SPECIALIZED Vector gelu(Vector x)
{
    return x * normal(x).below;
}

/* Within 0.0001, by a cubic for the logarithm of the normal distribution's tail. */
SPECIALIZED Vector rough_gelu(Vector x)
{
    Vector size = absolute(x);
    Vector log_tail = ((-0.024885034f * size - 0.4988223f) * size - 1.1292435f) * size - 1.0035324f;
    return maximum(splat(0), x) - size * rough_power_of_two(log_tail);
}

SPECIALIZED Vector gelu_slope(Vector x)
{
    Normal at = normal(x);
    return at.below + x * at.density;
}
