/* Floating-point numbers as files store them. */
#pragma once

#include <math.h>
#include <stdbool.h>
#include <stdint.h>
#include <string.h>

_Static_assert(__BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__, "weight files are little-endian");

static inline float float_from_bf16(uint16_t half)
{
    uint32_t bits = (uint32_t)half << 16;
    float value;
    memcpy(&value, &bits, sizeof value);
    return value;
}

/* A sign, five bits of exponent and ten of fraction. */
static inline float float_from_f16(uint16_t half)
{
    int exponent = half >> 10 & 0x1f, fraction = half & 0x3ff;
    float magnitude;
    if (exponent == 0)
        magnitude = ldexpf(fraction, -24);
    else if (exponent < 0x1f)
        magnitude = ldexpf(fraction | 0x400, exponent - 25);
    else
        magnitude = fraction ? NAN : INFINITY;
    return half & 0x8000 ? -magnitude : magnitude;
}

static inline bool all_finite(const float *values, size_t count)
{
    int finite = 1; /* no early exit, so that the loop vectorises */
    for (size_t i = 0; i < count; i++)
        finite &= fabsf(values[i]) < INFINITY;
    return finite;
}
