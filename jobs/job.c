#include "jobs/job.h"

#include <assert.h>
#include <glib.h>
#include <string.h>

#include "base/clock.h"
#include "base/json.h"

const char *const job_state_names[] = {"queued", "running",   "succeeded",
                                       "failed", "cancelled", NULL};

Job job_create(json_t *request, json_t *plan, json_t *needs)
{
    Job job = {
        .state = JOB_QUEUED,
        .request = json_incref(request),
        .plan = json_incref(plan),
        .needs = json_incref(needs),
        .status = json_object(),
        .warnings = json_array(),
        .created = time(NULL),
    };
    uuid_t random;
    uuid_generate_random(random);
    uuid_unparse_lower(random, job.id);
    return job;
}

Job job_copy(const Job *job)
{
    Job copy = *job;
    copy.request = json_deep_copy(job->request);
    copy.plan = json_deep_copy(job->plan);
    copy.needs = json_deep_copy(job->needs);
    copy.status = json_deep_copy(job->status);
    copy.warnings = json_deep_copy(job->warnings);
    copy.result = json_deep_copy(job->result);
    copy.error = json_deep_copy(job->error);
    return copy;
}

void job_free(Job *job)
{
    json_decref(job->request);
    json_decref(job->plan);
    json_decref(job->needs);
    json_decref(job->status);
    json_decref(job->warnings);
    json_decref(job->result);
    json_decref(job->error);
    *job = (Job){0};
}

bool job_is_active(const Job *job)
{
    return job->state == JOB_QUEUED || job->state == JOB_RUNNING;
}

void job_end(Job *job, JobState state, const char *reason)
{
    json_decref(job->error);
    job->error = reason ? json_text(reason) : NULL;
    job->state = state;
    job->finished = time(NULL);
}

bool json_lists(const json_t *strings, const char *text)
{
    const json_t *each;
    FOR_EACH (strings, i, each) {
        if (g_strcmp0(json_string_value(each), text) == 0)
            return true;
    }
    return false;
}

char *job_to_record(const Job *job)
{
    json_auto_t *record = json_pack(
        "{ss ss sO sO sO sO sO sO* sO* si sf si si sI sI sI sI}", "id", job->id, "state",
        job_state_names[job->state], "request", job->request, "plan", job->plan, "needs",
        job->needs, "status", job->status, "warnings", job->warnings, "result", job->result,
        "error", job->error, "attempts", job->attempts, "furthest", job->furthest, "crashes",
        job->crashes, "service_crashes", job->service_crashes, "created", job->created, "started",
        job->started, "progressed", job->progressed, "finished", job->finished);
    assert(record);
    return json_dumps(record, JSON_COMPACT);
}

static bool parse_state(const char *name, JobState *state)
{
    for (*state = 0; job_state_names[*state]; ++*state) {
        if (strcmp(name, job_state_names[*state]) == 0)
            return true;
    }
    return false;
}

bool job_from_record(Job *job, const char *record)
{
    *job = (Job){0};
    json_auto_t *fields = json_loads(record, 0, NULL);
    const char *id, *state;
    bool ok = json_unpack(fields, "{ss ss sO sO sO sO sO s?O s?O si sF si si sI sI sI sI}", "id",
                          &id, "state", &state, "request", &job->request, "plan", &job->plan,
                          "needs", &job->needs, "status", &job->status, "warnings", &job->warnings,
                          "result", &job->result, "error", &job->error, "attempts", &job->attempts,
                          "furthest", &job->furthest, "crashes", &job->crashes, "service_crashes",
                          &job->service_crashes, "created", &job->created, "started", &job->started,
                          "progressed", &job->progressed, "finished", &job->finished) == 0 &&
              parse_state(state, &job->state);
    if (ok)
        g_strlcpy(job->id, id, sizeof job->id);
    else
        job_free(job);
    return ok;
}

static json_t *describe_time(json_int_t moment)
{
    return moment ? json_string(timestamp_of(moment).text) : json_null();
}

json_t *job_describe(const Job *job)
{
    bool succeeded = job->state == JOB_SUCCEEDED;
    const json_t *status = job->status, *live = job->state == JOB_RUNNING ? status : NULL;
    double progress = succeeded ? 1 : number_of(status, "progress");
    // clang-format off
    return json_pack("{ss sO? ss sf sO? sO? sO? sO? sO? sO si so so so so sO sO?}",
        "id", job->id,
        "kind", json_object_get(job->request, "kind"),
        "state", job_state_names[job->state],
        "progress", progress,
        "stage", json_object_get(live, "stage"),
        "seconds_left", json_object_get(live, "seconds_left"),
        "loss", json_object_get(status, "loss"),
        "validation", json_object_get(status, "validation"),
        "error", job->error,
        "warnings", job->warnings,
        "attempts", job->attempts,
        "created_at", describe_time(job->created),
        "started_at", describe_time(job->started),
        "last_progress_at", describe_time(job->progressed),
        "finished_at", describe_time(job->finished),
        "request", job->request,
        "result", succeeded ? job->result : NULL);
    // clang-format on
}
