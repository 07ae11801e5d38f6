/* Which polyp a user means: clicks and a box, in the pixels of the upright frame. */
#pragma once

#include "base/error.h"
#include "imaging/geometry.h"

enum {
    MAX_USER_CLICKS = 64
};

typedef struct {
    Point pixel;
    bool positive; /* on the polyp, and not beside it */
} UserClick;

/* Zeroed, it is no prompt. */
typedef struct {
    UserClick clicks[MAX_USER_CLICKS];
    int click_count;
    Rect box; /* unless its width is 0 */
} UserPrompt;

static inline bool user_prompt_has_box(const UserPrompt *prompt)
{
    return prompt->box.width > 0;
}

static inline bool user_prompt_is_given(const UserPrompt *prompt)
{
    return prompt->click_count > 0 || user_prompt_has_box(prompt);
}

/* From "[[x,y,1],[x,y,0]]" and "[x,y,width,height]". Either may be NULL, or lack its outer
 * brackets. Here and below, failures are ERROR_USAGE. */
bool user_prompt_parse(const char *points, const char *box, UserPrompt *prompt, Error *error);

/* Fails unless the prompt points at something, and does not contradict itself. */
bool user_prompt_check(const UserPrompt *prompt, Error *error);

/* Fails if a click lies outside the frame, or all of the box does. */
bool user_prompt_check_within(const UserPrompt *prompt, Size size, Error *error);

/* Whether what the prompt points at lies in that part of the frame. */
bool user_prompt_is_in_view(const UserPrompt *prompt, Rect view);

/* As seen from the view's corner, with the box cut to the view and no click outside it. */
UserPrompt user_prompt_in_view(const UserPrompt *prompt, Rect view);
