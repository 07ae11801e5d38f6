/* Between the network's logits and probabilities. */
#pragma once

#include <math.h>

/* Replaces each logit with its probability, to within a millionth. */
void logits_to_probabilities(float *values, int count);

/* Infinite at 0 and 1. */
static inline float probability_to_logit(float probability)
{
    return logf(probability) - logf(1 - probability);
}
