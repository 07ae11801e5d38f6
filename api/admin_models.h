/* /admin/models: the models in the data directory, and the others beside them. */
#pragma once

#include "api/api.h"

/* Their context is the Api. */
Handler get_admin_models, get_model_file, put_model, delete_model;
Receiver receive_model;

/* Whether a new model may have this name, jobs apart. */
bool stored_model_check_name(Api *api, const char *name, Error *error);

/* Checks the weight file, warms it up, moves it into the data directory and serves it. On failure
 * nothing has changed. Hold the Admin's `changes`. */
bool stored_model_add(Api *api, const char *name, const char *file, Error *error);

/* As an entry of GET /admin/models, for the caller to release. */
json_t *stored_model_describe(Api *api, const char *name, Error *error);
