/* The kinds of job. Each is the command of that name, whose own options are the job's fields. */
#pragma once

#include "api/api.h"

typedef struct {
    const char *name;
    const char *datasets_option; /* that `datasets` stands for; NULL for the operands */
    const char *const *outputs;  /* the arguments that place its files, in the job's folder */

    /* Those files, or NULL. */
    const char *page, *table;
    const char *weights; /* becomes the model that the field `name` names */

    bool runs_as_served; /* in the service's precision, so that its scores are those of requests */
} JobKind;

/* Of a request. The error lists the kinds. */
const JobKind *job_kind_of(const json_t *request, Error *error);

JobHooks job_hooks(Api *api);
