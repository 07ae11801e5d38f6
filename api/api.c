#include "api/api.h"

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
    (void)api, (void)request, (void)error;
    response_json(response, json_pack("{ss ss s[sssss]}", "name", "polypd", "version",
                                      POLYPD_VERSION, "routes", "POST /segment", "GET /models",
                                      "GET /openapi.json", "GET /livez", "GET /readyz"));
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
    response_json(response, model_set_describe(&((Api *)api)->models));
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
    if (opened || error->kind == ERROR_USAGE)
        return opened;
    log_warning("admin routes are off: %s; give --data-dir or --no-admin", error->message);
    admin_close(admin);
    return true;
}

bool api_open(Api *api, const ApiSettings *settings, Error *error)
{
    size_t frame_budget = (size_t)settings->device.threads * FRAME_BUDGET_PER_CORE;
    *api = (Api){
        .max_pixels = settings->max_pixels,
        .frames = budget_of(max_size(frame_budget, MIN_FRAME_BUDGET)),
        .description = openapi_document(),
    };
    return open_admin(&api->admin, settings, error) &&
           model_set_load(&api->models, settings->model, settings->models_dir, &settings->device,
                          settings->largest_batch, error);
}

void api_close(Api *api)
{
    admin_close(&api->admin);
    model_set_free(&api->models);
    json_decref(api->description);
}
