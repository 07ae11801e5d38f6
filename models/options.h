/* A model's options as text, for weight files and recipes. */
#pragma once

#include <jansson.h>

#include "models/model.h"

extern const char *const gpm_order_names[]; /* ends in NULL */

/* An object of those that are not as published. */
json_t *model_options_to_json(ModelOptions options);

/* Takes the keys that it knows out of the object. */
bool model_options_from_json(json_t *object, ModelOptions *options, Error *error);
