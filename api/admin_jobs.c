#include "api/admin_jobs.h"

#include <string.h>

#include "api/fields.h"
#include "api/job_command.h"
#include "api/job_events.h"
#include "api/job_kinds.h"
#include "api/job_plan.h"
#include "base/json.h"
#include "base/memory.h"

static Jobs *jobs_of(void *api)
{
    return ((Api *)api)->admin.jobs;
}

/* Frees the job. */
static bool answer_with(Job *job, bool ok, Response *response)
{
    if (ok)
        response_json(response, job_describe(job));
    job_free(job);
    return ok;
}

static void accept_job(const Job *job, Response *response)
{
    response->status = HTTP_ACCEPTED;
    response_header(response, "Location", "/admin/jobs/%s", job->id);
}

bool post_job(void *context, const Request *request, Response *response, Error *error)
{
    Api *api = context;
    json_auto_t *fields = admin_read_object(request, error);
    if (!fields)
        return false;
    Job job;
    pthread_mutex_lock(&api->admin.changes);
    bool ok = job_plan(api, fields, &job, error) && job_check(api, &job, error) &&
              jobs_submit(api->admin.jobs, &job, error);
    pthread_mutex_unlock(&api->admin.changes);
    if (ok) {
        accept_job(&job, response);
        response_deed(response, "queued the %s job %s", text_of(fields, "kind"), job.id);
    }
    return answer_with(&job, ok, response);
}

bool get_jobs(void *api, const Request *request, Response *response, Error *error)
{
    (void)request;
    json_t *jobs = jobs_describe_all(jobs_of(api), error);
    if (jobs)
        response_json(response, json_pack("{so}", "jobs", jobs));
    return jobs;
}

bool get_job(void *api, const Request *request, Response *response, Error *error)
{
    Job job;
    return answer_with(&job, jobs_find(jobs_of(api), request->subject, &job, error), response);
}

bool delete_job(void *api, const Request *request, Response *response, Error *error)
{
    response->status = HTTP_NO_CONTENT;
    return jobs_delete(jobs_of(api), request->subject, error);
}

bool post_job_cancel(void *api, const Request *request, Response *response, Error *error)
{
    Job job;
    return answer_with(&job, jobs_cancel(jobs_of(api), request->subject, &job, error), response);
}

/* What it needs may have been deleted since, and its name taken. */
static bool check_again(Api *api, const char *id, Error *error)
{
    Job job;
    bool ok = jobs_find(api->admin.jobs, id, &job, error) &&
              (job_is_active(&job) || job.state == JOB_SUCCEEDED || job_check(api, &job, error));
    job_free(&job);
    return ok;
}

bool post_job_resume(void *context, const Request *request, Response *response, Error *error)
{
    Api *api = context;
    Job job = {0};
    pthread_mutex_lock(&api->admin.changes);
    bool ok = check_again(api, request->subject, error) &&
              jobs_resume(api->admin.jobs, request->subject, &job, error);
    pthread_mutex_unlock(&api->admin.changes);
    if (ok)
        accept_job(&job, response);
    return answer_with(&job, ok, response);
}

bool get_job_events(void *api, const Request *request, Response *response, Error *error)
{
    Job job;
    if (!jobs_find(jobs_of(api), request->subject, &job, error))
        return false;
    response->content_type = "text/event-stream";
    response_header(response, "X-Accel-Buffering", "no"); /* or nginx would hold them back */
    response->feed = job_events(jobs_of(api), job.id);
    job_free(&job);
    return true;
}

bool get_job_log(void *api, const Request *request, Response *response, Error *error)
{
    response->content_type = "text/plain; charset=utf-8";
    return jobs_read_log(jobs_of(api), request->subject, &response->body, error);
}

/* A page may show frames and their names. It runs no script, and has no access to this origin. */
static bool send_file(Jobs *jobs, const Job *job, const char *name, const char *content_type,
                      Response *response, Error *error)
{
    g_autofree char *folder = jobs_folder_of(jobs, job);
    g_autofree char *path = xasprintf("%s/%s", folder, name);
    response_header(response, "Content-Security-Policy", "sandbox");
    response_deed(response, "sent %s", name);
    return response_file(response, path, content_type, error);
}

static bool send_report(Jobs *jobs, const Job *job, const char *format, Response *response,
                        Error *error)
{
    const JobKind *kind = job_kind_of(job->request, error);
    if (!kind)
        return false;
    if (job->state != JOB_SUCCEEDED) {
        return failure(error, ERROR_CONFLICT, "the job has no report: its state is '%s'",
                       job_state_names[job->state]);
    }
    format = format ? format : kind->page ? "html" : "json";
    if (strcmp(format, "html") == 0 && kind->page)
        return send_file(jobs, job, kind->page, "text/html; charset=utf-8", response, error);
    if (strcmp(format, "csv") == 0 && kind->table)
        return send_file(jobs, job, kind->table, "text/csv; charset=utf-8", response, error);
    if (strcmp(format, "json") != 0) {
        return failure(error, ERROR_USAGE, "format: the report of %s comes as json%s%s", kind->name,
                       kind->page ? ", html" : "", kind->table ? ", csv" : "");
    }
    response_json(response, json_incref(job->result));
    return true;
}

bool get_job_report(void *api, const Request *request, Response *response, Error *error)
{
    static const Field fields[] = {{"format", FIELD_WORD}, {0}};
    const Request query = {.query = request->query, .query_count = request->query_count};
    Bytes format = {0};
    Arena arena = {0};
    Job job = {0};
    bool ok = fields_read(&query, fields, &format, &arena, error) &&
              jobs_find(jobs_of(api), request->subject, &job, error) &&
              send_report(jobs_of(api), &job, (const char *)format.data, response, error);
    job_free(&job);
    arena_free(&arena);
    return ok;
}
