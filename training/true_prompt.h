/* Scoring with prompts: what a user who knew the true mask would give, as one prompt for all of it.
 */
#pragma once

#include "datasets/sample.h"
#include "pipeline/segmenter.h"

typedef enum {
    TRUE_PROMPT_NONE,
    TRUE_PROMPT_BOX,   /* the mask's bounding box */
    TRUE_PROMPT_CLICK, /* one, at its innermost point */
} TruePrompt;

/* Indexed by TruePrompt, and ending in NULL. */
extern const char *const true_prompt_names[];

/* Sets the options' prompt, unless the sample's mask is empty or missing. `frame` is its file. */
bool true_prompt_give(TruePrompt kind, const Sample *sample, Bytes frame, SegmentOptions *options,
                      Error *error);
