/* AdamW with gradient clipping, and a moving average of the model, as nodes of the step's graph. */
#pragma once

#include "models/net.h"
#include "training/step.h"

/* Adds everything after the loss, and its own tensors to the state. Returns the gradients' norm. */
Node *optimizer_build(const Net *net, State *state, Node *loss, const StepOptions *options);

/* Writes the inputs that optimizer_build added. */
void optimizer_schedule(Workspace *workspace, const StepOptions *options, StepSchedule schedule);

/* The moving average of one of the model's tensors, or the tensor itself if it never changes. */
const Tensor *optimizer_average(const State *state, const char *name);
