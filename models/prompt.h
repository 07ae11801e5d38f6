/* A prompt says which polyp is meant. It enters after the trunk, as maps on the finest skip's grid,
 * so a second click costs only the small decoder that reads them. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

/* Positions are shares of the network's input: 0 at its upper left edge, and 1 at the far one. */
typedef struct {
    float x, y;
    bool positive; /* on the polyp, and not beside it */
} Click;

typedef struct {
    const Click *clicks;
    size_t click_count;
    bool has_box;
    float left, top, right, bottom; /* it is not empty */
} Prompt;

/* Each is 0 throughout if the prompt lacks what it shows. */
typedef enum {
    PROMPT_AT_POSITIVE, /* nearness to a click, on two scales */
    PROMPT_NEAR_POSITIVE,
    PROMPT_AT_NEGATIVE,
    PROMPT_NEAR_NEGATIVE,
    PROMPT_IN_BOX,       /* the share of the pixel */
    PROMPT_BOX_ROUND,    /* 1 in the box's middle, 0 on the ellipse within it, and down to -1 */
    PROMPT_BOX_STRAIGHT, /* likewise, with 0 on the box itself */
    PROMPT_FOCUS,        /* where the polyp is surest to be */
    PROMPT_CHANNELS,
} PromptChannel;

/* Fills [size, size, PROMPT_CHANNELS]. */
void prompt_draw(const Prompt *prompt, int size, float *maps);
