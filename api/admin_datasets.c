#include "api/admin_datasets.h"

#include <stdio.h>

#include "api/api.h"
#include "base/file.h"
#include "base/json.h"
#include "datasets/files.h"
#include "datasets/manifest.h"

/* NULL if its manifest cannot be read. */
static json_t *describe(const char *folder, Error *error)
{
    json_auto_t *manifest = manifest_read(folder, error);
    if (!manifest)
        return NULL;
    json_t *description = json_pack("{so}", "name", json_text(path_name(folder)));
    json_object_update(description, manifest);
    return description;
}

bool get_datasets(void *api, const Request *request, Response *response, Error *error)
{
    (void)request;
    Arena arena = {0};
    const char **folders = subfolders_of(((Api *)api)->admin.dir.datasets, &arena, error);
    json_auto_t *list = json_array();
    for (const char **folder = folders; folder && *folder; folder++) {
        json_t *entry = describe(*folder, error);
        if (!entry)
            entry = json_pack("{so so}", "name", json_text(path_name(*folder)), "error",
                              json_text(error->message));
        json_object_del(entry, "warnings");
        json_array_append_new(list, entry);
    }
    arena_free(&arena);
    if (folders)
        response_json(response, json_pack("{sO}", "datasets", list));
    return folders;
}

/* Its folder, to be freed, or NULL. */
static char *find_dataset(const Admin *admin, const char *name, Error *error)
{
    if (!stored_name_check("data set", name, error))
        return NULL;
    char *folder = g_build_filename(admin->dir.datasets, name, NULL);
    if (is_directory(folder))
        return folder;
    free(folder);
    error_set(error, ERROR_NOT_FOUND, "there is no data set called %s", name);
    return NULL;
}

bool get_dataset(void *api, const Request *request, Response *response, Error *error)
{
    g_autofree char *folder = find_dataset(&((Api *)api)->admin, request->subject, error);
    json_t *description = folder ? describe(folder, error) : NULL;
    if (description)
        response_json(response, description);
    return description;
}

/* It is moved away first, so that a crash cannot leave half of it under its name. */
bool delete_dataset(void *api, const Request *request, Response *response, Error *error)
{
    Admin *admin = &((Api *)api)->admin;
    g_autofree char *doomed = data_dir_scratch_path(&admin->dir);
    pthread_mutex_lock(&admin->changes);
    g_autofree char *folder = find_dataset(admin, request->subject, error);
    bool moved =
        folder && admin_check_dataset_unused(admin, request->subject, error) &&
        (rename(folder, doomed) == 0 || failure_errno(error, "cannot remove the data set"));
    pthread_mutex_unlock(&admin->changes);
    response->status = HTTP_NO_CONTENT;
    return moved && remove_tree(doomed, error);
}
