/* GET and PUT /admin/default-model, and the file that carries the choice across restarts. */
#pragma once

#include "api/api.h"

/* Loads the Api's models, with the default that was chosen last: by a caller, or by giving --model
 * a new value. */
bool models_load_as_chosen(Api *api, Error *error);

/* Their context is the Api. */
Handler get_default_model, put_default_model;
