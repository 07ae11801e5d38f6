/* /admin/jobs. The context of each handler is the Api. */
#pragma once

#include "server/route.h"

Handler post_job, get_jobs, get_job, delete_job, post_job_cancel, post_job_resume;
Handler get_job_events, get_job_log, get_job_report;
