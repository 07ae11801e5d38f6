/* From the fields of a request for a job to its plan.
 *
 * The command lists its own options, and each is a field, with '_' for '-'. A caller must never
 * name a path, so an option's placeholder in the help decides what its value may be:
 *
 *     DATASET      the name of a stored data set
 *     MODEL        the name of a served model
 *     FILE, DIR    nothing: it is no field
 *     any other    text that could not be a path out of the job's folder
 *
 * A plan is an array of objects. Each has an "option", unless it is an operand, and one of
 * "dataset", "model", "recipe" (a recipe's text) and "value". It names no path either, so it stays
 * good when the data directory or the program moves. */
#pragma once

#include "api/api.h"

/* Makes a job of the request, to which it first adds what the service chooses for the caller. The
 * caller frees the job whatever the outcome. */
bool job_plan(Api *api, json_t *request, Job *job, Error *error);
