/* Whole models on some device, against the CPU in fp32. Each fault is named on standard error. */
#pragma once

#include "models/model.h"
#include "tests/unit/op_checks.h"

typedef struct {
    const Architecture *architecture;
    int input_size;
    int batch;
    int frozen_layers; /* of the trunk, in training */
} ModelCase;

/* At the smallest input where no map shrinks to one pixel. */
ModelCase small_model_case(const Architecture *architecture, int batch);

size_t count_case_parameters(ModelCase test);

/* The logits and the depth. The tolerance follows from the twins' precision. */
int count_wrong_inferences(ModelCase test, const Twins *twins);

/* Whole steps of training: their losses, the gradients' norm, and all the state afterwards. */
int count_wrong_steps(ModelCase test, const Twins *twins);
