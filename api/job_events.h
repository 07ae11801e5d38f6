/* A job as server-sent events. Each is the whole job, so a caller that misses some loses nothing.
 */
#pragma once

#include "jobs/jobs.h"
#include "server/response.h"

/* One event at once, one for each change that it sees, and the last when the job has ended. */
Feed job_events(Jobs *jobs, const char *id);
