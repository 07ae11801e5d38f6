/* Whether a model gives the right answers on this machine. They come from the ops' scalar
 * references. */
#pragma once

#include "pipeline/probe.h"

/* Fails if the deviation is not tolerated, or if the frame cannot be segmented from its file. */
bool self_check(const Model *model, const Device *device, Agreement *agreement, Error *error);
