/* A model's options as text, for weight files and recipes. */
#pragma once

#include <jansson.h>

#include "models/model.h"

/* They end in NULL. */
extern const char *const gpm_order_names[], *const prior_owner_names[];

/* An object of the options that are not as published, and of any depth model. */
json_t *model_options_to_json(const Model *model);

/* Sets the options of a model that has an architecture, and gives it a blank depth model if they
 * call for one, which is the caller's to free whatever the outcome. It empties the object. */
bool model_options_from_json(json_t *object, Model *model, Error *error);

/* What GPM's depth comes from, as an object; NULL unless it is a "-gpm" model. */
json_t *model_describe_prior(const Model *model);
