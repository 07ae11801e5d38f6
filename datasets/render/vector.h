/* Four floats with arithmetic operators: a point, a direction or a colour in the first three. */
#pragma once

#include <math.h>

#include "base/numbers.h"
#include "base/random.h"

#define PI 3.14159265f
#define TURN (2 * PI)
#define DEGREE (PI / 180)

typedef float Vector __attribute__((vector_size(4 * sizeof(float))));
typedef int Integers __attribute__((vector_size(4 * sizeof(int))));

static inline float square(float value)
{
    return value * value;
}

static inline float mix(float from, float to, float share)
{
    return from + (to - from) * share;
}

/* Eases from 0 at `from` to 1 at `to`, which may be the smaller. */
static inline float ramp(float from, float to, float value)
{
    float share = clamp_float((value - from) / (to - from), 0, 1);
    return share * share * (3 - 2 * share);
}

/* Unlike floorf, never a call. */
static inline int floor_int(float value)
{
    int truncated = (int)value;
    return truncated - (value < (float)truncated);
}

static inline float dot(Vector a, Vector b)
{
    Vector product = a * b;
    return product[0] + product[1] + product[2];
}

static inline Vector cross(Vector a, Vector b)
{
    return (Vector){a[1] * b[2] - a[2] * b[1], a[2] * b[0] - a[0] * b[2],
                    a[0] * b[1] - a[1] * b[0]};
}

static inline float length(Vector vector)
{
    return sqrtf(dot(vector, vector));
}

/* Zero stays zero. */
static inline Vector unit(Vector vector)
{
    return vector * (1 / (length(vector) + 1e-12f));
}

static inline Vector blend(Vector from, Vector to, float share)
{
    return from + (to - from) * share;
}

/* The unit vector at this angle in the plane of the first two axes. */
static inline Vector heading(float angle)
{
    return (Vector){cosf(angle), sinf(angle)};
}

static inline float random_angle(Random *random)
{
    return random_uniform(random, 0, TURN);
}

/* For sizes: each doubling between the bounds is as likely as the next. */
static inline float random_scale(Random *random, float low, float high)
{
    return low * powf(high / low, random_uniform(random, 0, 1));
}

/* For features that only some frames have: 0 in the others. */
static inline float random_sometimes(Random *random, float probability, float low, float high)
{
    return random_chance(random, probability) ? random_uniform(random, low, high) : 0;
}

/* Each of the four in [-reach, reach). */
static inline Vector random_vector(Random *random, float reach)
{
    Vector vector = {0};
    for (int i = 0; i < 4; i++)
        vector[i] = random_uniform(random, -reach, reach);
    return vector;
}
