/* Whole models on some device, against the CPU in fp32. Each fault is named on standard error. */
#pragma once

#include "tests/unit/model_cases.h"
#include "tests/unit/op_checks.h"

/* The logits and the depth. The tolerance follows from the twins' precision. */
int count_wrong_inferences(ModelCase test, const Twins *twins);

/* Whole steps of training: their losses, the gradients' norm, and all the state afterwards. */
int count_wrong_steps(ModelCase test, const Twins *twins);
