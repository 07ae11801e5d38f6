/* Fills batches. Which frame lands in which place, and how it is augmented, follows from the seed
 * and the step's number alone: there is no state to checkpoint, and threads change nothing. */
#pragma once

#include "training/recipe.h"

typedef struct Feeder Feeder;

/* Draws from the examples that are not held out, of which there must be one. The examples and the
 * recipe must outlive the feeder. */
Feeder *feeder_create(const Example *examples, const bool *held_out, size_t count,
                      const Recipe *recipe, uint64_t seed, int threads);
void feeder_free(Feeder *feeder);

int feeder_steps_per_epoch(const Feeder *feeder);

/* Steps count from 1, and may be asked for in any order. */
void feeder_fill(Feeder *feeder, int step, const Batch *batch);
