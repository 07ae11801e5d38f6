/* What the network says of one frame. */
#pragma once

#include "imaging/image.h"
#include "inference/plan.h"

typedef struct {
    Map logits;
    Map depth; /* zeroed if there is none */
} Answer;

/* Puts a frame of the network's own size at a place in the batch. */
void answer_ask(Workspace *workspace, int place, const Image *frame);

/* Points into the workspace, and so lasts until its next run. */
Answer answer_at(const Plan *plan, const Workspace *workspace, int place);

Answer answer_copy(Answer answer);
void answer_free(Answer *copy);
