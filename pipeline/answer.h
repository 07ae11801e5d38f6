/* What the network says of one frame. */
#pragma once

#include "imaging/image.h"
#include "models/model.h"

/* Whatever the plan does not give is zeroed. */
typedef struct {
    Map logits, depth;
    Map skips[SKIPS]; /* a row holds every channel of its pixels */
} Answer;

/* Puts a frame of the network's own size at a place in the batch, and likewise its prior unless
 * that is zeroed. */
void answer_ask(Workspace *workspace, int place, const Image *frame, Map prior);

/* Points into the workspace, and so lasts until its next run. */
Answer answer_at(const Plan *plan, const Workspace *workspace, int place);

Answer answer_copy(Answer answer);
void answer_free(Answer *copy);
size_t answer_bytes(const Answer *answer);

/* A caller's frame, on its way through the network. */
typedef struct {
    const Image *frame;
    bool wants_depth, wants_skips;
    Answer answer; /* a copy; it stays zeroed if a card fails */
    Map prior;     /* for a plan that takes one */
} Question;

/* Copies as much of the answer as is wanted. */
void question_settle(Question *question, Answer answer);
