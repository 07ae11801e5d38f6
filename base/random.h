/* Reproducible randomness (SplitMix64). Not for secrets.
 *
 * A stream is named by a seed and a few numbers, such as the step and the sample. Nothing carries
 * over from one stream to the next, so work can be resumed, reordered or shared among threads
 * without changing what it draws. */
#pragma once

#include <math.h>
#include <stdbool.h>
#include <stdint.h>

typedef struct {
    uint64_t state;
} Random;

/* The stream as it will be after `count` numbers. */
static inline Random random_skip(Random random, uint64_t count)
{
    return (Random){random.state + count * 0x9e3779b97f4a7c15};
}

static inline uint64_t random_next(Random *random)
{
    *random = random_skip(*random, 1);
    uint64_t bits = random->state;
    bits = (bits ^ (bits >> 30)) * 0xbf58476d1ce4e5b9;
    bits = (bits ^ (bits >> 27)) * 0x94d049bb133111eb;
    return bits ^ (bits >> 31);
}

/* The seed of an independent stream: the `index`th child of `seed`. */
static inline uint64_t random_derive(uint64_t seed, uint64_t index)
{
    Random parent = {seed};
    Random child = {random_next(&parent) ^ index};
    return random_next(&child);
}

/* In [low, high). */
static inline float random_uniform(Random *random, float low, float high)
{
    return low + (high - low) * (float)(random_next(random) >> 40) * 0x1p-24f;
}

/* Likewise, but even in its logarithm. */
static inline float random_ratio(Random *random, float low, float high)
{
    return expf(random_uniform(random, logf(low), logf(high)));
}

/* In [0, count). */
static inline int random_below(Random *random, int count)
{
    return (int)(((random_next(random) >> 32) * (uint64_t)count) >> 32);
}

static inline bool random_chance(Random *random, float probability)
{
    return random_uniform(random, 0, 1) < probability;
}

static inline float random_normal(Random *random)
{
    float radius = sqrtf(-2 * logf(1 - random_uniform(random, 0, 1)));
    return radius * cosf(random_uniform(random, 0, 2 * (float)M_PI));
}
