/* Taking in weights that were published elsewhere. */
#pragma once

#include "models/model.h"

/* A new model with what the checkpoint holds, and the rest from the seed. The checkpoint is a
 * safetensors file, or a folder that holds model.safetensors. */
Model *import_model(const char *checkpoint, const Architecture *architecture, ModelOptions options,
                    uint64_t seed, Error *error);

/* For an architecture with a trunk: whether the checkpoint holds all the rest too. */
bool import_is_whole(const Architecture *architecture);
