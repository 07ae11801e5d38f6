#include "models/options.h"

#include <string.h>

const char *const gpm_order_names[] = {"deepest-first", "shallowest-first", NULL};

json_t *model_options_to_json(ModelOptions options)
{
    json_t *object = json_object();
    if (options.width != 1)
        json_object_set_new(object, "width", json_real(options.width));
    if (options.gpm_order != GPM_DEEPEST_FIRST)
        json_object_set_new(object, "gpm_order", json_string(gpm_order_names[options.gpm_order]));
    return object;
}

/* The first of the names, if the key is absent. */
static bool take_choice(json_t *object, const char *key, const char *const names[], int *choice,
                        Error *error)
{
    const json_t *value = json_object_get(object, key);
    const char *text = value ? json_string_value(value) : names[0];
    for (*choice = 0; text && names[*choice]; ++*choice) {
        if (strcmp(text, names[*choice]) == 0) {
            json_object_del(object, key);
            return true;
        }
    }
    return failure(error, ERROR_INVALID, "its %s is not one that this release knows", key);
}

bool model_options_from_json(json_t *object, ModelOptions *options, Error *error)
{
    const json_t *width = json_object_get(object, "width");
    options->width = width ? json_number_value(width) : 1;
    json_object_del(object, "width");
    int order;
    if (!take_choice(object, "gpm_order", gpm_order_names, &order, error))
        return false;
    options->gpm_order = order;
    return true;
}
