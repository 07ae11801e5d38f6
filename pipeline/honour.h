/* The user has the last word. Where the network contradicts a prompt, its logits are changed, and
 * as little as will do. Prompts are in the pixels of the view that the logits cover, and `cut` is
 * the finite logit above which a pixel is polyp. */
#pragma once

#include "imaging/image.h"
#include "pipeline/user_prompt.h"

/* Brings each click to its own side of the cut, unless one of the other kind is within a cell of
 * the logits' grid. */
void honour_clicks(Map *logits, float cut, const UserPrompt *prompt, Size view);

/* Raises the ellipse within the box above the cut. */
void honour_box(Map *logits, float cut, Rect box, Size view);
