/* From a prompt's logits to the polyp that is meant. */
#pragma once

#include "imaging/enlargement.h"
#include "imaging/warnings.h"
#include "pipeline/user_prompt.h"

/* It all covers the view. */
typedef struct {
    Enlargement logits; /* corrected where they contradicted the prompt */
    Mask mask;          /* holds each positive click and no negative one, and part of a box */
    Mask dropped;       /* above the threshold, but not meant */
} Meant;

/* The prompt is in the pixels of the view. The logits are changed. */
Meant meant_find(Map *logits, Size view, const UserPrompt *prompt, float threshold, size_t min_area,
                 Warnings *warnings);
void meant_free(Meant *meant);
