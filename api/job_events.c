#include "api/job_events.h"

#include <glib.h>

#include "base/clock.h"
#include "base/memory.h"

enum {
    KEEP_ALIVE_SECONDS = 15 /* proxies drop a connection that is silent for long */
};

typedef struct {
    Jobs *jobs;
    char id[UUID_STR_LEN];
    json_t *told; /* the latest event */
    double spoke_at;
} Watch;

static void tell(Watch *watch, const Job *job, Buffer *text)
{
    json_auto_t *now = job_describe(job);
    if (!json_equal(now, watch->told)) {
        g_autofree char *line = json_dumps(now, JSON_COMPACT | JSON_REAL_PRECISION(15));
        buffer_printf(text, "data: %s\n\n", line);
        json_decref(watch->told);
        watch->told = json_incref(now);
    } else if (clock_seconds() - watch->spoke_at > KEEP_ALIVE_SECONDS) {
        buffer_printf(text, ":\n\n");
    }
    if (text->size > 0)
        watch->spoke_at = clock_seconds();
}

static bool poll_job(void *source, Buffer *text)
{
    Watch *watch = source;
    Job job;
    if (!jobs_find(watch->jobs, watch->id, &job, &(Error){0}))
        return false;
    tell(watch, &job, text);
    bool goes_on = job_is_active(&job);
    job_free(&job);
    return goes_on;
}

static void release(void *source)
{
    Watch *watch = source;
    json_decref(watch->told);
    free(watch);
}

Feed job_events(Jobs *jobs, const char *id)
{
    Watch *watch = xcalloc(1, sizeof *watch);
    watch->jobs = jobs;
    g_strlcpy(watch->id, id, sizeof watch->id);
    return (Feed){poll_job, release, watch};
}
