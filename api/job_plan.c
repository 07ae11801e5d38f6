#include "api/job_plan.h"

#include <string.h>

#include "api/job_kinds.h"
#include "base/json.h"
#include "base/memory.h"
#include "jobs/child.h"

typedef enum {
    TAKES_TEXT,
    TAKES_DATASET,
    TAKES_MODEL,
    TAKES_RECIPE,
    TAKES_PATH,
} Takes;

typedef struct {
    const JobKind *kind;
    const json_t *options; /* the command's, by field: each with its "option" and "placeholder" */
    json_t *plan, *needs;
} Planner;

static Takes what_it_takes(const json_t *option)
{
    const char *name = text_of(option, "option"), *placeholder = text_of(option, "placeholder");
    if (strstr(placeholder, "DATASET"))
        return TAKES_DATASET;
    if (strstr(placeholder, "MODEL") || strcmp(name, "model") == 0)
        return TAKES_MODEL;
    if (strcmp(name, "recipe") == 0)
        return TAKES_RECIPE;
    return strstr(placeholder, "FILE") || strstr(placeholder, "DIR") ? TAKES_PATH : TAKES_TEXT;
}

/* As a command line would have it, with commas between the items of an array. */
static bool spell(const json_t *value, Buffer *text, Error *error)
{
    size_t count = json_array_size(value);
    if (json_is_string(value))
        buffer_printf(text, "%s", json_string_value(value));
    else if (json_is_integer(value))
        buffer_printf(text, "%" JSON_INTEGER_FORMAT, json_integer_value(value));
    else if (json_is_real(value))
        buffer_printf(text, "%.15g", json_real_value(value));
    else if (json_is_boolean(value))
        buffer_printf(text, json_is_true(value) ? "true" : "false");
    else if (count == 0)
        return failure(error, ERROR_USAGE, "expected text, a number or an array of them");

    for (size_t i = 0; i < count; i++) {
        buffer_append(text, ",", i > 0);
        if (!spell(json_array_get(value, i), text, error))
            return false;
    }
    return true;
}

static void add_step(const Planner *planner, const char *option, const char *key, const char *text)
{
    json_array_append_new(planner->plan, json_pack("{ss* ss}", "option", option, key, text));
}

static bool add_word(const Planner *planner, const char *option, Takes takes, const char *word,
                     Error *error)
{
    if (takes == TAKES_DATASET) {
        add_step(planner, option, "dataset", word);
        json_array_append_new(planner->needs, json_sprintf(NEEDS_DATASET, word));
        return stored_name_check("data set", word, error);
    }
    if (takes == TAKES_MODEL) {
        add_step(planner, option, "model", word);
        json_array_append_new(planner->needs, json_sprintf(NEEDS_MODEL, word));
        return true;
    }
    if (word[0] == '.' || strchr(word, '/'))
        return failure(error, ERROR_USAGE, "'%.100s' could be a path, and a job takes none", word);
    add_step(planner, option, "value", word);
    return true;
}

static bool add_value(const Planner *planner, const char *option, Takes takes, const json_t *value,
                      Error *error)
{
    Buffer text = {0};
    bool ok =
        spell(value, &text, error) && add_word(planner, option, takes, (char *)text.data, error);
    buffer_free(&text);
    return ok;
}

static bool add_each(const Planner *planner, const char *option, Takes takes, const json_t *values,
                     Error *error)
{
    if (json_array_size(values) == 0)
        return add_value(planner, option, takes, values, error);
    for (size_t i = 0; i < json_array_size(values); i++) {
        if (!add_value(planner, option, takes, json_array_get(values, i), error))
            return false;
    }
    return true;
}

/* An object of keys, the text of a recipe, or the name of a shipped one. */
static bool add_recipe(const Planner *planner, const char *option, json_t *recipe, Error *error)
{
    const char *given = json_string_value(recipe);
    if (given && strchr(given, '=')) {
        add_step(planner, option, "recipe", given);
        return true;
    }
    if (!json_is_object(recipe))
        return add_value(planner, option, TAKES_TEXT, recipe, error);

    Buffer text = {0};
    bool ok = true;
    const char *key;
    json_t *value;
    json_object_foreach(recipe, key, value)
    {
        buffer_printf(&text, "\n%s = ", key);
        ok = ok && (spell(value, &text, error) || failure_within(error, "%s", key));
    }
    if (ok && text.size > 0)
        add_step(planner, option, "recipe", (char *)text.data + 1);
    buffer_free(&text);
    return ok;
}

static bool refuse_field(const Planner *planner, const char *field, Error *error)
{
    Buffer known = {0};
    buffer_printf(&known, "kind, datasets%s", planner->kind->weights ? ", name" : "");
    const char *name;
    json_t *option;
    json_object_foreach((json_t *)planner->options, name, option)
    {
        if (what_it_takes(option) != TAKES_PATH)
            buffer_printf(&known, ", %s", name);
    }
    error_set(error, ERROR_USAGE, "unknown field '%.64s'; those of %s are %s", field,
              planner->kind->name, (char *)known.data);
    buffer_free(&known);
    return false;
}

static bool add_option(const Planner *planner, const json_t *option, json_t *value, Error *error)
{
    const char *name = text_of(option, "option");
    Takes takes = what_it_takes(option);
    if (takes == TAKES_RECIPE)
        return add_recipe(planner, name, value, error);
    if (json_is_true(json_object_get(option, "repeats")))
        return add_each(planner, name, takes, value, error);
    return add_value(planner, name, takes, value, error);
}

static bool add_name(const Planner *planner, const json_t *name, Error *error)
{
    if (!json_is_string(name))
        return failure(error, ERROR_USAGE, "expected text");
    json_array_append_new(planner->needs, json_sprintf(NEEDS_MODEL, json_string_value(name)));
    return true;
}

static bool add_field(const Planner *planner, const char *field, json_t *value, Error *error)
{
    const JobKind *kind = planner->kind;
    g_autofree char *spelt = g_strdelimit(xstrdup(field), "-", '_');
    const json_t *option = json_object_get(planner->options, spelt);
    bool ok;
    if (strcmp(field, "kind") == 0)
        ok = true;
    else if (strcmp(field, "datasets") == 0)
        ok = add_each(planner, kind->datasets_option, TAKES_DATASET, value, error);
    else if (strcmp(field, "name") == 0 && kind->weights)
        ok = add_name(planner, value, error);
    else if (option && what_it_takes(option) != TAKES_PATH)
        ok = add_option(planner, option, value, error);
    else
        return refuse_field(planner, field, error);
    return ok || failure_within(error, "%s", field);
}

static void drop_nulls(json_t *request)
{
    const char *field;
    json_t *value;
    void *next;
    json_object_foreach_safe(request, next, field, value)
    {
        if (json_is_null(value))
            json_object_del(request, field);
    }
}

/* The default model is that of the moment of asking, whatever is chosen while the job waits. */
static void fill_in(Api *api, const Planner *planner, json_t *request)
{
    if (planner->kind->weights && !json_object_get(request, "name"))
        json_object_set_new(request, "name", json_sprintf("model-%08x", arc4random()));
    if (json_object_get(planner->options, "model") && !json_object_get(request, "model")) {
        ServedModel *served = model_set_take(&api->models, NULL, &(Error){0});
        json_object_set_new(request, "model", json_text(served->model->name));
        served_model_release(served);
    }
}

bool job_plan(Api *api, json_t *request, Job *job, Error *error)
{
    *job = (Job){0};
    const JobKind *kind = job_kind_of(request, error);
    if (!kind)
        return false;
    drop_nulls(request);
    if (!json_object_get(request, "datasets") && !json_object_get(request, "data"))
        return failure(error, ERROR_USAGE, "datasets is required: the names of stored data sets");
    json_auto_t *options = child_ask(CHILD_DESCRIBES, (char *[]){(char *)kind->name, NULL},
                                     api->admin.dir.scratch, error);
    if (!options)
        return false;

    json_auto_t *plan = json_array();
    json_auto_t *needs = json_array();
    Planner planner = {kind, options, plan, needs};
    fill_in(api, &planner, request);
    const char *field;
    json_t *value;
    json_object_foreach(request, field, value)
    {
        if (!add_field(&planner, field, value, error))
            return false;
    }
    *job = job_create(request, plan, needs);
    return true;
}
