#include "api/default_model.h"

#include <glib.h>
#include <string.h>

#include "base/file.h"
#include "base/json.h"
#include "base/log.h"
#include "base/memory.h"

/* It has the "name", the "previous" one, and the "option" that --model was at the time. */
static char *path_of_choice(const DataDir *dir)
{
    return xasprintf("%s/default-model.json", dir->path);
}

static bool load_models(Api *api, const char *chosen, const char *replaced, Error *error)
{
    const ApiSettings *settings = &api->settings;
    ModelSources sources = {chosen, replaced, api->admin.dir.models, settings->models_dir};
    return model_set_load(&api->models, &sources, &settings->device, settings->largest_batch,
                          error);
}

bool models_load_as_chosen(Api *api, Error *error)
{
    const char *option = api->settings.model;
    g_autofree char *path = api->admin.dir.path ? path_of_choice(&api->admin.dir) : NULL;
    if (!path || !file_exists(path))
        return load_models(api, option, NULL, error);

    json_auto_t *choice = json_load_file(path, 0, NULL);
    const char *name = text_of(choice, "name");
    if (!name)
        return failure(error, ERROR_INVALID, "%s names no model; remove it to choose again", path);
    if (option && g_strcmp0(option, text_of(choice, "option")) != 0) {
        log_info("--model has changed since %s was made the default, and takes its place", name);
        return load_models(api, option, NULL, error) && remove_tree(path, error);
    }
    if (load_models(api, name, option, error))
        return true;
    if (api->models.count == 0)
        error_prefix(error, "%s was made the default; to choose again, remove %s", name, path);
    return false;
}

/* A repeated request must not lose `previous`. But choosing the model that is the default only for
 * want of a choice is a choice, which a release with another default must respect. */
static bool save_choice(const Api *api, const char *name, const char *previous, Error *error)
{
    g_autofree char *path = path_of_choice(&api->admin.dir);
    bool is_same = strcmp(name, previous) == 0;
    if (is_same && file_exists(path))
        return true;
    const char *option = api->settings.model;
    json_auto_t *choice =
        json_pack("{ss ss? so?}", "name", name, "previous", is_same ? NULL : previous, "option",
                  option ? json_string(option) : NULL);
    g_autofree char *text = json_dumps(choice, JSON_INDENT(2));
    return file_write(path, (Bytes){(const uint8_t *)text, strlen(text)}, WRITE_DURABLE, error);
}

bool get_default_model(void *context, const Request *request, Response *response, Error *error)
{
    (void)request;
    Api *api = context;
    g_autofree char *path = path_of_choice(&api->admin.dir);
    json_auto_t *choice = json_load_file(path, 0, NULL);
    ServedModel *served = model_set_take(&api->models, NULL, error);
    response_json(response, json_pack("{ss ss sO?}", "name", served->model->name, "version",
                                      served->model->version, "previous",
                                      json_object_get(choice, "previous")));
    served_model_release(served);
    return true;
}

static bool check_gives_masks(const Model *model, Error *error)
{
    return model->has_masks ||
           failure(error, ERROR_USAGE, "%s gives only depth, so it cannot be the default",
                   model->name);
}

static bool choose(Api *api, const char *name, Response *response, Error *error)
{
    ServedModel *previous = model_set_take(&api->models, NULL, error);
    ServedModel *next = model_set_take(&api->models, name, error);
    bool ok = next && check_gives_masks(next->model, error) &&
              save_choice(api, name, previous->model->name, error);
    if (ok) {
        model_set_choose(&api->models, next);
        response_deed(response, "chose %s %s in place of %s %s", name, next->model->version,
                      previous->model->name, previous->model->version);
    }
    served_model_release(next);
    served_model_release(previous);
    return ok;
}

bool put_default_model(void *context, const Request *request, Response *response, Error *error)
{
    Api *api = context;
    json_auto_t *body = admin_read_object(request, error);
    if (!body)
        return false;
    const char *name = text_of(body, "name");
    if (!name || json_object_size(body) != 1)
        return failure(error, ERROR_USAGE, "the body must be {\"name\": \"<a model's name>\"}");

    pthread_mutex_lock(&api->admin.choice);
    bool ok =
        choose(api, name, response, error) && get_default_model(api, request, response, error);
    pthread_mutex_unlock(&api->admin.choice);
    return ok;
}
