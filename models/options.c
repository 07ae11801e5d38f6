#include "models/options.h"

#include <stdio.h>
#include <string.h>

const char *const gpm_order_names[] = {"deepest-first", "shallowest-first", NULL};
const char *const prior_owner_names[] = {"own", "another-frame", NULL};

static json_t *describe_depth_model(const Model *model)
{
    return json_pack("{ss si so sb ss}", "architecture", model->architecture->name, "input_size",
                     model->input_size, "options", model_options_to_json(model), "prompts",
                     model->has_prompts, "version", model->version);
}

json_t *model_options_to_json(const Model *model)
{
    ModelOptions options = model->options;
    json_t *object = json_object();
    if (options.width != 1)
        json_object_set_new(object, "width", json_real(options.width));
    if (options.gpm_order != GPM_DEEPEST_FIRST)
        json_object_set_new(object, "gpm_order", json_string(gpm_order_names[options.gpm_order]));
    if (options.prior != PRIOR_OWN)
        json_object_set_new(object, "prior", json_string(prior_owner_names[options.prior]));
    if (model->depth_model)
        json_object_set_new(object, "depth_model", describe_depth_model(model->depth_model));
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

static bool read_depth_model(json_t *object, Model *model, Error *error)
{
    const char *name, *version;
    json_t *options;
    int has_prompts;
    Model described = {0};
    if (json_unpack(object, "{ss si so sb ss !}", "architecture", &name, "input_size",
                    &described.input_size, "options", &options, "prompts", &has_prompts, "version",
                    &version) != 0 ||
        !json_is_object(options))
        return failure(error, ERROR_INVALID, "it is not described as this release does it");
    const Architecture *architecture = described.architecture = architecture_find(name, error);
    if (!architecture || !architecture_check_size(architecture, described.input_size, error))
        return false;
    if (architecture->takes_prior || (has_prompts && !architecture->promptable))
        return failure(error, ERROR_INVALID, "%s cannot be one, as it is described", name);
    if (!model_options_from_json(options, &described, error))
        return false;

    described.has_prompts = has_prompts;
    model->depth_model = model_create_like(&described);
    snprintf(model->depth_model->version, sizeof model->version, "%s", version);
    return model_check_as_depth_model(model->depth_model, error);
}

bool model_options_from_json(json_t *object, Model *model, Error *error)
{
    const Architecture *architecture = model->architecture;
    const json_t *width = json_object_get(object, "width");
    int order, prior;
    if (!take_choice(object, "gpm_order", gpm_order_names, &order, error) ||
        !take_choice(object, "prior", prior_owner_names, &prior, error))
        return false;
    model->options = (ModelOptions){width ? json_number_value(width) : 1, order, prior};
    json_object_del(object, "width");
    if (!architecture_check_options(architecture, model->options, error))
        return false;

    json_t *depth_model = json_object_get(object, "depth_model");
    if (depth_model && architecture->takes_prior && prior == PRIOR_OWN) {
        if (!read_depth_model(depth_model, model, error))
            return failure_within(error, "its depth model");
        json_object_del(object, "depth_model");
    }
    /* An option that was passed over would give wrong answers. */
    const char *unknown = json_object_iter_key(json_object_iter(object));
    return !unknown || failure(error, ERROR_INVALID, "%s has no option '%s' in this release",
                               architecture->name, unknown);
}

json_t *model_describe_prior(const Model *model)
{
    const Model *of_depth = model->depth_model;
    if (of_depth)
        return json_pack("{ss ss ss}", "from", "depth-model", "arch", of_depth->architecture->name,
                         "version", of_depth->version);
    if (!model_needs_prior(model))
        return NULL;
    return json_pack("{ss}", "from",
                     model->options.prior == PRIOR_OWN ? "supplied" : "another-frame");
}
