/* What each route means. api/openapi.yaml is the statement of it for callers. */
#pragma once

#include "api/admin.h"
#include "api/model_set.h"
#include "server/budget.h"
#include "server/route.h"

typedef struct {
    const char *model, *models_dir; /* as for catalog_open() */
    const char *data_dir;           /* NULL for the default */
    bool no_admin;
    const char *job_device; /* as --device spells it */
    size_t max_job_memory;
    Device device;
    int largest_batch; /* on a card */
    size_t max_pixels, max_dataset;
} ApiSettings;

/* The context of every handler. */
typedef struct {
    ApiSettings settings;
    ModelSet models;
    Admin admin; /* closed, and so without a token, if admin routes are off */
    size_t max_pixels;
    Budget frames;       /* bytes of decoded frames and their maps */
    json_t *description; /* the reply of GET /openapi.json */
} Api;

extern const Route api_routes[];

/* Returns once every model is warm. The caller closes the Api whatever the outcome. */
bool api_open(Api *api, const ApiSettings *settings, Error *error);
void api_close(Api *api);
