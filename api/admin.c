#include "api/admin.h"

#include "base/log.h"
#include "base/memory.h"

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
    *admin = (Admin){.changes = PTHREAD_MUTEX_INITIALIZER};
    return data_dir_open(&admin->dir, data_dir, error) && load_token(admin, error) &&
           open_audit(admin, error);
}

void admin_close(Admin *admin)
{
    audit_close(admin->audit);
    data_dir_close(&admin->dir);
    *admin = (Admin){0};
}

bool admin_check_dataset_unused(Admin *admin, const char *name, Error *error)
{
    (void)admin, (void)name, (void)error;
    return true; /* there are no jobs yet */
}
