#include "api/api.h"

#include "api/admin_datasets.h"
#include "api/admin_jobs.h"
#include "api/admin_models.h"
#include "api/default_model.h"
#include "api/job_kinds.h"
#include "api/openapi.h"
#include "api/segment.h"
#include "base/log.h"
#include "base/numbers.h"
#include "base/version.h"

enum {
    MIN_FRAME_BUDGET = 256 << 20,
    FRAME_BUDGET_PER_CORE = 64 << 20,
};

static bool get_index(void *api, const Request *request, Response *response, Error *error)
{
    (void)request, (void)error;
    bool has_admin = ((Api *)api)->admin.token.set;
    json_t *routes = json_array();
    for (const Route *route = api_routes; route->path; route++) {
        if (route->handle != get_index && (has_admin || route->audience != AUDIENCE_ADMIN))
            json_array_append_new(routes, json_sprintf("%s %s", route->method, route->path));
    }
    response_json(response, json_pack("{ss ss so}", "name", "polypd", "version", POLYPD_VERSION,
                                      "routes", routes));
    return true;
}

/* Only a new process can use a card that has failed. */
static bool get_liveness(void *api, const Request *request, Response *response, Error *error)
{
    (void)request;
    if (!model_set_check(&((Api *)api)->models, error))
        response_problem(response, HTTP_UNAVAILABLE, "%s", error->message);
    else
        response_json(response, json_pack("{ss}", "status", "live"));
    return true;
}

/* Nothing is served before the models are warm, so the service starts out ready. */
static bool get_readiness(void *api, const Request *request, Response *response, Error *error)
{
    if (!model_set_check(&((Api *)api)->models, error))
        response_problem(response, HTTP_UNAVAILABLE, "%s", error->message);
    else if (request->draining)
        response_problem(response, HTTP_UNAVAILABLE, "the service is stopping");
    else
        response_json(response, json_pack("{ss}", "status", "ready"));
    return true;
}

static bool get_models(void *api, const Request *request, Response *response, Error *error)
{
    (void)request, (void)error;
    response_json(response, model_set_describe(&((Api *)api)->models, served_model_describe));
    return true;
}

static bool get_description(void *api, const Request *request, Response *response, Error *error)
{
    (void)request, (void)error;
    response_json(response, json_incref(((Api *)api)->description));
    return true;
}

const Route api_routes[] = {
    {"POST", "/segment", post_segment, .queued = true},
    {"GET", "/models", get_models},
    {"GET", "/", get_index, AUDIENCE_ANYONE},
    {"GET", "/livez", get_liveness, AUDIENCE_ANYONE},
    {"GET", "/readyz", get_readiness, AUDIENCE_ANYONE},
    {"GET", "/openapi.json", get_description, AUDIENCE_ANYONE},

    {"GET", "/admin/datasets", get_datasets, AUDIENCE_ADMIN, .queued = true},
    {"GET", "/admin/datasets/{name}", get_dataset, AUDIENCE_ADMIN, .queued = true},
    {"PUT", "/admin/datasets/{name}", put_dataset, AUDIENCE_ADMIN, .receive = receive_dataset},
    {"DELETE", "/admin/datasets/{name}", delete_dataset, AUDIENCE_ADMIN, .queued = true},

    {"GET", "/admin/models", get_admin_models, AUDIENCE_ADMIN, .queued = true},
    {"GET", "/admin/models/{name}", get_model_file, AUDIENCE_ADMIN, .queued = true},
    {"PUT", "/admin/models/{name}", put_model, AUDIENCE_ADMIN, .receive = receive_model},
    {"DELETE", "/admin/models/{name}", delete_model, AUDIENCE_ADMIN, .queued = true},
    {"GET", "/admin/default-model", get_default_model, AUDIENCE_ADMIN, .queued = true},
    {"PUT", "/admin/default-model", put_default_model, AUDIENCE_ADMIN, .queued = true},

    {"POST", "/admin/jobs", post_job, AUDIENCE_ADMIN, .queued = true},
    {"GET", "/admin/jobs", get_jobs, AUDIENCE_ADMIN, .queued = true},
    {"GET", "/admin/jobs/{id}", get_job, AUDIENCE_ADMIN, .queued = true},
    {"DELETE", "/admin/jobs/{id}", delete_job, AUDIENCE_ADMIN, .queued = true},
    {"GET", "/admin/jobs/{id}/events", get_job_events, AUDIENCE_ADMIN, .queued = true},
    {"GET", "/admin/jobs/{id}/log", get_job_log, AUDIENCE_ADMIN, .queued = true},
    {"GET", "/admin/jobs/{id}/report", get_job_report, AUDIENCE_ADMIN, .queued = true},
    {"POST", "/admin/jobs/{id}/cancel", post_job_cancel, AUDIENCE_ADMIN, .queued = true},
    {"POST", "/admin/jobs/{id}/resume", post_job_resume, AUDIENCE_ADMIN, .queued = true},
    {0},
};

/* Frames need no data directory, so one that nobody asked for must not stand in their way. */
static bool open_admin(Admin *admin, const ApiSettings *settings, Error *error)
{
    if (settings->no_admin)
        return true;
    if (settings->data_dir)
        return admin_open(admin, settings->data_dir, error);

    char *usual = data_dir_default();
    bool opened = usual ? admin_open(admin, usual, error)
                        : failure(error, ERROR_NOT_FOUND, "there is no home directory");
    free(usual);
    bool needs_mending = !opened && (error->kind == ERROR_USAGE || error->kind == ERROR_INVALID ||
                                     error->kind == ERROR_UNSUPPORTED);
    if (opened || needs_mending)
        return opened;
    log_warning("admin routes are off: %s; give --data-dir or --no-admin", error->message);
    admin_close(admin);
    return true;
}

bool api_open(Api *api, const ApiSettings *settings, Error *error)
{
    size_t frame_budget = (size_t)settings->device.threads * FRAME_BUDGET_PER_CORE;
    *api = (Api){
        .settings = *settings,
        .max_pixels = settings->max_pixels,
        .frames = budget_of(max_size(frame_budget, MIN_FRAME_BUDGET)),
        .description = openapi_document(),
    };
    return open_admin(&api->admin, settings, error) && models_load_as_chosen(api, error) &&
           (!api->admin.jobs || jobs_start(api->admin.jobs, job_hooks(api), error));
}

void api_close(Api *api)
{
    admin_close(&api->admin);
    model_set_free(&api->models);
    json_decref(api->description);
}
