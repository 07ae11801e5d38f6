/* The standards that a case of op_cases.c is held to. Each fault is named on standard error. */
#pragma once

#include "tests/unit/op_cases.h"

/* What a device's precision does to the numbers. */
typedef enum {
    ROUNDS_NOTHING,
    ROUNDS_FACTORS, /* the CPU's bf16, which the references copy exactly */
    ROUNDS_TO_INT8, /* likewise; only inference does that, so only inference is tried */
    ROUNDS_TENSORS, /* a card's, which is allowed for */
} Rounding;

/* Two ways to run that must give the same bits. */
typedef struct {
    Device first, second;
} Twins;

/* Compiled plans, forward and backward, alone and fused, against the ops' references. */
int count_wrong_results(const OpCase *test, Rounding rounding, const Twins devices[], size_t count);

/* The gradient rules against finite differences of the references. */
int count_wrong_gradients(const OpCase *test);

bool case_uses(const OpCase *test, const Op *op);
bool case_runs_in_int8(const OpCase *test);
