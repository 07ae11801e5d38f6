/* A model's decoder for prompts. It is so small that it runs on one core, whatever runs the trunk.
 */
#pragma once

#include "pipeline/answer.h"
#include "pipeline/network.h"
#include "pipeline/user_prompt.h"

Network *prompter_create(const Model *model, Error *error);

/* The logits of what is meant, to be freed. The prompt is in the pixels of the view that the skips
 * were made of. */
Map prompter_decode(Network *prompter, const Map skips[SKIPS], const UserPrompt *prompt, Size view);
