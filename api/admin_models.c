#include "api/admin_models.h"

#include <glib.h>
#include <string.h>

#include "base/file.h"
#include "base/json.h"
#include "base/memory.h"
#include "models/catalog.h"
#include "models/weight_file.h"

static const size_t MAX_WEIGHT_FILE = (size_t)2 << 30;

/* The hashes of its training frames are long, and tell a person nothing. */
static json_t *summarise_provenance(const Model *model)
{
    json_t *provenance = json_loads(model->provenance, 0, NULL);
    for (json_t *each = provenance; each; each = json_object_get(each, "start"))
        json_object_del(each, "seen_frames");
    return provenance;
}

static json_t *describe_in_full(const ServedModel *served)
{
    json_t *entry = served_model_describe(served);
    json_t *provenance = summarise_provenance(served->model);
    json_t *scores =
        json_pack("{sO? so so}", "validation", json_object_get(provenance, "validation"),
                  "bf16_dice_cost", json_real_or_null(served->model->bf16_dice_cost),
                  "int8_dice_cost", json_real_or_null(served->model->int8_dice_cost));
    json_object_set_new(entry, "scores", scores);
    json_object_set_new(entry, "provenance", provenance);
    return entry;
}

json_t *stored_model_describe(Api *api, const char *name, Error *error)
{
    ServedModel *served = model_set_take(&api->models, name, error);
    json_t *entry = served ? describe_in_full(served) : NULL;
    served_model_release(served);
    return entry;
}

static char *stored_path(const Api *api, const char *name)
{
    return catalog_path_in(api->admin.dir.models, name);
}

bool stored_model_check_name(Api *api, const char *name, Error *error)
{
    if (!stored_name_check("model", name, error))
        return false;
    if (weight_file_has_extension(name))
        return failure(error, ERROR_USAGE, "leave " WEIGHT_FILE_EXTENSION " out of a model's name");
    g_autofree char *path = stored_path(api, name);
    ServedModel *served = model_set_take(&api->models, name, error);
    bool taken = served || file_exists(path);
    served_model_release(served);
    return !taken || failure(error, ERROR_CONFLICT, "there is already a model '%s'", name);
}

/* The file's passing name means nothing to whoever sent it. */
static void drop_path(Error *error, const char *path)
{
    size_t length = strlen(path);
    if (strncmp(error->message, path, length) == 0)
        error_set(error, error->kind, "the weight file%s", error->message + length);
}

bool stored_model_add(Api *api, const char *name, const char *file, Error *error)
{
    if (!stored_model_check_name(api, name, error))
        return false;
    ServedModel *served = model_set_prepare(&api->models, file, name, error);
    if (!served) {
        drop_path(error, file);
        return false;
    }
    free(served->path);
    served->path = stored_path(api, name);
    if (!file_move(file, served->path, error)) {
        served_model_release(served);
        return false;
    }
    model_set_add(&api->models, served);
    return true;
}

bool get_admin_models(void *api, const Request *request, Response *response, Error *error)
{
    (void)request, (void)error;
    response_json(response, model_set_describe(&((Api *)api)->models, describe_in_full));
    return true;
}

bool get_model_file(void *api, const Request *request, Response *response, Error *error)
{
    ServedModel *served = model_set_take(&((Api *)api)->models, request->subject, error);
    bool ok = served && served_model_check_file(served, error) &&
              response_file(response, served->path, "application/octet-stream", error);
    if (ok) {
        response_header(response, "Polypd-Model-Version", "%s", served->model->version);
        response_deed(response, "sent version %s", served->model->version);
    }
    served_model_release(served);
    return ok;
}

bool receive_model(void *context, const Request *request, UploadTerms *terms, Error *error)
{
    Api *api = context;
    *terms = (UploadTerms){api->admin.dir.scratch, MAX_WEIGHT_FILE, "for a weight file"};
    return stored_model_check_name(api, request->subject, error);
}

bool put_model(void *context, const Request *request, Response *response, Error *error)
{
    Api *api = context;
    const char *name = request->subject;
    pthread_mutex_lock(&api->admin.changes);
    bool added = admin_check_model_unused(&api->admin, name, error) &&
                 stored_model_add(api, name, request->file, error);
    json_t *entry = added ? stored_model_describe(api, name, error) : NULL;
    pthread_mutex_unlock(&api->admin.changes);
    if (!entry)
        return false;

    response->status = HTTP_CREATED;
    response_header(response, "Location", "/admin/models/%s", name);
    response_deed(response, "added version %s", text_of(entry, "version"));
    response_json(response, entry);
    return true;
}

static bool is_default(Api *api, const ServedModel *served)
{
    ServedModel *chosen = model_set_take(&api->models, NULL, &(Error){0});
    bool same = chosen == served;
    served_model_release(chosen);
    return same;
}

static bool retire(Api *api, ServedModel *served, Error *error)
{
    const char *name = served->model->name;
    g_autofree char *path = stored_path(api, name);
    if (is_default(api, served))
        return failure(error, ERROR_CONFLICT, "'%s' is the default model: choose another first",
                       name);
    if (g_strcmp0(served->path, path) != 0) {
        return failure(error, ERROR_CONFLICT,
                       "'%s' is shipped or comes from the operator, and cannot be deleted here",
                       name);
    }
    if (!admin_check_model_unused(&api->admin, name, error) || !remove_tree(path, error))
        return false;
    model_set_remove(&api->models, served);
    return true;
}

/* A stored file that cannot be loaded is not served, yet it holds its name. */
static bool remove_unserved(const Api *api, const char *name, Error *error)
{
    g_autofree char *path = stored_path(api, name);
    return file_exists(path) && remove_tree(path, error);
}

bool delete_model(void *context, const Request *request, Response *response, Error *error)
{
    Api *api = context;
    pthread_mutex_lock(&api->admin.changes);
    pthread_mutex_lock(&api->admin.choice);
    ServedModel *served = model_set_take(&api->models, request->subject, error);
    bool ok = served ? retire(api, served, error) : remove_unserved(api, request->subject, error);
    pthread_mutex_unlock(&api->admin.choice);
    pthread_mutex_unlock(&api->admin.changes);
    if (served)
        response_deed(response, "deleted version %s", served->model->version);
    served_model_release(served);
    response->status = HTTP_NO_CONTENT;
    return ok;
}
