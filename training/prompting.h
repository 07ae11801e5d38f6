/* Simulated users: a prompt for each place of a batch, and the mask that it should give. */
#pragma once

#include "training/augment.h"

/* Writes the place's prompt maps and its prompted mask. It depends on the arguments alone. */
void prompting_simulate(const Draw *draw, Examples examples, Random random, const Batch *batch,
                        int place);
