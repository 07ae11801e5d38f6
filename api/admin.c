#include "api/admin.h"

#include <glib.h>

#include "base/log.h"
#include "base/memory.h"
#include "server/json_body.h"

static bool load_token(Admin *admin, Error *error)
{
    if (!token_load(&admin->token, "POLYPD_ADMIN_TOKEN", error))
        return false;
    if (admin->token.set)
        return true;
    char *path = xasprintf("%s/admin-token", admin->dir.path);
    bool ok = token_keep_in_file(&admin->token, path, error);
    if (ok)
        log_info("the admin token is in %s", path);
    free(path);
    return ok;
}

static bool open_audit(Admin *admin, Error *error)
{
    char *path = xasprintf("%s/audit.log", admin->dir.path);
    admin->audit = audit_open(path, error);
    free(path);
    return admin->audit != NULL;
}

bool admin_open(Admin *admin, const char *data_dir, Error *error)
{
    *admin = (Admin){.changes = PTHREAD_MUTEX_INITIALIZER, .choice = PTHREAD_MUTEX_INITIALIZER};
    return data_dir_open(&admin->dir, data_dir, error) && load_token(admin, error) &&
           open_audit(admin, error) && (admin->jobs = jobs_open(admin->dir.jobs, error));
}

void admin_close(Admin *admin)
{
    jobs_close(admin->jobs);
    audit_close(admin->audit);
    data_dir_close(&admin->dir);
    *admin = (Admin){0};
}

bool admin_check_dataset_unused(Admin *admin, const char *name, Error *error)
{
    g_autofree char *need = xasprintf(NEEDS_DATASET, name);
    return jobs_check_unneeded(admin->jobs, need, error);
}

bool admin_check_model_unused(Admin *admin, const char *name, Error *error)
{
    g_autofree char *need = xasprintf(NEEDS_MODEL, name);
    return jobs_check_unneeded(admin->jobs, need, error);
}

static json_t *string_of(Bytes bytes)
{
    g_autofree char *valid = g_utf8_make_valid((const char *)bytes.data, (gssize)bytes.size);
    return json_string(valid);
}

json_t *admin_read_object(const Request *request, Error *error)
{
    if (request->body.size > JSON_MAX_STRUCTURE) {
        error_set(error, ERROR_TOO_LARGE, "the body is larger than the limit of %d bytes",
                  JSON_MAX_STRUCTURE);
        return NULL;
    }
    JsonBody body;
    json_t *object = json_body_parse(request->body, &body, error) ? json_object() : NULL;
    for (size_t i = 0; object && i < body.count; i++) {
        const Member *member = &body.members[i];
        json_object_set_new(object, member->name,
                            json_is_string(member->value) ? string_of(member->text)
                                                          : json_deep_copy(member->value));
    }
    json_body_free(&body);
    return object;
}
