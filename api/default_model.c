#include "api/default_model.h"

#include <glib.h>
#include <string.h>

#include "api/api.h"
#include "base/file.h"
#include "base/log.h"
#include "base/memory.h"

static char *path_of_choice(const DataDir *dir)
{
    return xasprintf("%s/" DEFAULT_MODEL_FILE, dir->path);
}

bool default_model_recall(const DataDir *dir, const char *option, json_t **choice, Error *error)
{
    *choice = NULL;
    g_autofree char *path = path_of_choice(dir);
    if (!file_exists(path))
        return true;
    json_auto_t *stored = json_load_file(path, 0, NULL);
    const char *name = json_string_value(json_object_get(stored, "name"));
    if (!name)
        return failure(error, ERROR_INVALID, "%s names no model; remove it to choose again", path);
    if (!option || g_strcmp0(option, json_string_value(json_object_get(stored, "option"))) == 0) {
        *choice = json_incref(stored);
        return true;
    }
    log_info("--model has changed since %s was made the default, and takes its place", name);
    return remove_tree(path, error);
}

static bool save_choice(const Api *api, const char *name, const char *previous, Error *error)
{
    const char *option = api->settings.model;
    json_auto_t *choice = json_pack("{ss ss so?}", "name", name, "previous", previous, "option",
                                    option ? json_string(option) : NULL);
    g_autofree char *text = json_dumps(choice, JSON_INDENT(2));
    g_autofree char *path = path_of_choice(&api->admin.dir);
    return file_write(path, (Bytes){(const uint8_t *)text, strlen(text)}, WRITE_DURABLE, error);
}

bool get_default_model(void *context, const Request *request, Response *response, Error *error)
{
    (void)request;
    Api *api = context;
    json_auto_t *choice = NULL;
    if (!default_model_recall(&api->admin.dir, api->settings.model, &choice, error))
        return false;
    ServedModel *served = model_set_take(&api->models, NULL, error);
    response_json(response, json_pack("{ss ss sO?}", "name", served->model->name, "version",
                                      served->model->version, "previous",
                                      json_object_get(choice, "previous")));
    served_model_release(served);
    return true;
}

/* Choosing the default again changes nothing, so that a repeated request cannot lose `previous`. */
static bool choose(Api *api, const char *name, Response *response, Error *error)
{
    ServedModel *previous = model_set_take(&api->models, NULL, error);
    ServedModel *next = model_set_take(&api->models, name, error);
    bool ok = next && (next == previous || save_choice(api, name, previous->model->name, error));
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
    const char *name = json_string_value(json_object_get(body, "name"));
    if (!name || json_object_size(body) != 1)
        return failure(error, ERROR_USAGE, "the body must be {\"name\": \"<a model's name>\"}");

    pthread_mutex_lock(&api->admin.changes);
    bool ok =
        choose(api, name, response, error) && get_default_model(api, request, response, error);
    pthread_mutex_unlock(&api->admin.changes);
    return ok;
}
