/* Whether a model gives the right answers on this machine. It needs no data: the frame is rendered,
 * and the right answer comes from the ops' scalar references. */
#pragma once

#include "models/model.h"

typedef struct {
    double deviation; /* of the logits from the references', as a share of their size */
    double tolerance; /* of that, in the precision that ran */
} SelfCheck;

/* Fails if the deviation is not tolerated, or if the frame cannot be segmented from its file. */
bool self_check(const Model *model, const Device *device, SelfCheck *result, Error *error);
