/* GET and PUT /admin/default-model, and the file that carries the choice across restarts. */
#pragma once

#include "api/data_dir.h"
#include "server/route.h"

#define DEFAULT_MODEL_FILE "default-model.json"

/* Gives the choice that stands, with its "name" and "previous", for the caller to release; or NULL.
 * `option` is --model. The later decision wins, so a new value there ends the choice. */
bool default_model_recall(const DataDir *dir, const char *option, json_t **choice, Error *error);

/* Their context is the Api. */
Handler get_default_model, put_default_model;
