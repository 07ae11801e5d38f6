/* The architectures, each at the least size that still shows how its parts fit together. */
#pragma once

#include "models/model.h"

typedef struct {
    const Architecture *architecture;
    int input_size;
    int batch;
    ModelOptions options;
    int frozen_layers; /* of the trunk, in training */
} ModelCase;

/* As narrow as it can be, at the smallest input where no map shrinks to one pixel. */
ModelCase small_model_case(const Architecture *architecture, int batch);

/* Those of at most so many parameters. GPM is the same in every "-gpm" variant, so the first stands
 * for all. The list ends in {0}, and the caller frees it. */
ModelCase *small_model_cases(size_t max_parameters, int batch);

/* With fresh weights, and with a prompt decoder if it can have one. */
Model *model_case_create(ModelCase test);
