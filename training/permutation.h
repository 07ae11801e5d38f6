#pragma once

#include <stddef.h>

#include "base/random.h"

/* Fills `order` with 0 to count - 1, shuffled. */
static inline void random_permutation(Random *random, size_t *order, size_t count)
{
    for (size_t i = 0; i < count; i++) {
        size_t other = (size_t)random_below(random, (int)i + 1);
        order[i] = other < i ? order[other] : i;
        order[other] = i;
    }
}
