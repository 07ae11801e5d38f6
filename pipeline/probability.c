#include "pipeline/probability.h"

#include <stdint.h>
#include <string.h>

#include "base/numbers.h"
#include "base/vectorize.h"

/* The C library's exponential is a call, which keeps a loop from vectorising. Here the whole part
 * of x goes straight into a float's exponent, and a Taylor series covers the rest. */
static inline float power_of_two(float x)
{
    const int bias = 127, mantissa_bits = 23;
    int32_t exponent = (int32_t)(x + (bias + 0.5f)), bits = exponent << mantissa_bits;
    float whole, r = (x - (float)(exponent - bias)) * (float)M_LN2;
    memcpy(&whole, &bits, sizeof whole);
    return whole * (1 + r * (1 + r * (1 / 2.f + r * (1 / 6.f + r * (1 / 24.f + r * (1 / 120.f))))));
}

VECTOR_CLONES void logits_to_probabilities(float *values, int count)
{
    const float certain = 60;
    for (int i = 0; i < count; i++)
        values[i] = clamp_float(values[i], -certain, certain);
    for (int i = 0; i < count; i++)
        values[i] = 1 / (1 + power_of_two(values[i] * (float)-M_LOG2E));
}
