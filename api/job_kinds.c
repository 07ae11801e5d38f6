#include "api/job_kinds.h"

#include <string.h>

#include "api/admin_models.h"
#include "api/job_command.h"
#include "base/file.h"
#include "base/json.h"
#include "base/memory.h"

#define WORDS(...) ((const char *const[]){__VA_ARGS__, NULL})

static const JobKind kinds[] = {
    {"train", "data", WORDS("--out=model.safetensors"), .weights = "model.safetensors"},
    {"evaluate", NULL, WORDS("--report=report.html", "--per-image=frames.csv"), "report.html",
     "frames.csv", .runs_as_served = true},
    {"compare", "data", WORDS("--out=."), "report.html", "frames.csv"},
};

const JobKind *job_kind_of(const json_t *request, Error *error)
{
    for (size_t i = 0; i < COUNT_OF(kinds); i++) {
        if (g_strcmp0(text_of(request, "kind"), kinds[i].name) == 0)
            return &kinds[i];
    }
    Buffer names = {0};
    for (size_t i = 0; i < COUNT_OF(kinds); i++)
        buffer_printf(&names, "%s%s", i ? ", " : "", kinds[i].name);
    error_set(error, ERROR_USAGE, "kind must be one of %s", (char *)names.data);
    buffer_free(&names);
    return NULL;
}

static char **command(void *api, const Job *job, const char *folder, Error *error)
{
    return job_command(api, job, folder, error);
}

/* A file that is gone was moved by a service that died before it could say so. */
static json_t *deliver(void *context, const Job *job, const char *folder, Error *error)
{
    Api *api = context;
    const JobKind *kind = job_kind_of(job->request, error);
    if (!kind || !kind->weights)
        return kind ? json_incref(job->result) : NULL;

    const char *name = text_of(job->request, "name");
    g_autofree char *file = xasprintf("%s/%s", folder, kind->weights);
    pthread_mutex_lock(&api->admin.changes);
    bool served = !file_exists(file) || stored_model_add(api, name, file, error);
    json_t *model = served ? stored_model_describe(api, name, error) : NULL;
    pthread_mutex_unlock(&api->admin.changes);
    return model;
}

JobHooks job_hooks(Api *api)
{
    return (JobHooks){command, deliver, api};
}
