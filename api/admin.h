/* What the /admin routes share: the data directory, its token and audit log, and the jobs.
 *
 * Such a route is a row of api_routes with AUDIENCE_ADMIN. The server checks the token before it
 * reads the body, runs the handler on a thread where it may block, and has the request audited. */
#pragma once

#include <pthread.h>

#include "api/data_dir.h"
#include "jobs/jobs.h"
#include "server/access.h"
#include "server/audit.h"
#include "server/request.h"

/* A zeroed Admin is closed. */
typedef struct {
    DataDir dir;
    Token token;
    Audit *audit;
    Jobs *jobs;

    /* Held from asking whether a name is free or in use until acting on the answer. */
    pthread_mutex_t changes;

    /* The same for which model is the default; taken after `changes`. It is apart, so that rolling
     * back never waits while a job is checked or a model warms up. */
    pthread_mutex_t choice;
} Admin;

/* The token is POLYPD_ADMIN_TOKEN, or else the one in the directory, which is made if need be.
 * The caller closes the Admin whatever the outcome. */
bool admin_open(Admin *admin, const char *data_dir, Error *error);
void admin_close(Admin *admin);

/* How a job's `needs` name a data set, and a model that it reads or will make. */
#define NEEDS_DATASET "the data set '%s'"
#define NEEDS_MODEL "the model '%s'"

/* ERROR_CONFLICT if a job that is queued or running needs it. Hold `changes`. */
bool admin_check_dataset_unused(Admin *admin, const char *name, Error *error);
bool admin_check_model_unused(Admin *admin, const char *name, Error *error);

/* The body as a small JSON object, whatever its content type. The caller releases it. */
json_t *admin_read_object(const Request *request, Error *error);
