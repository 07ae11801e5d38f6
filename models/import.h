/* Taking in a trunk that was published elsewhere. */
#pragma once

#include "models/model.h"

/* A new model whose trunk comes from the checkpoint, and the rest from the seed. The checkpoint is
 * a safetensors file in timm's naming, or a folder that holds model.safetensors. */
Model *import_model(const char *checkpoint, const Architecture *architecture, uint64_t seed,
                    Error *error);
