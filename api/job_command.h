/* From a job's plan to its command line, with the paths that things have now. */
#pragma once

#include "api/api.h"

/* For a child that will run in `folder`, where this writes any recipe. For g_strfreev(). */
char **job_command(Api *api, const Job *job, const char *folder, Error *error);

/* Whether the job can run: its name is free, the command accepts its options and data, and its
 * planned memory is within the limit. Hold the Admin's `changes`. */
bool job_check(Api *api, const Job *job, Error *error);
