#include "jobs/jobs.h"

#include <glib.h>
#include <signal.h>
#include <string.h>

#include "base/clock.h"
#include "base/file.h"
#include "base/memory.h"
#include "jobs/runner.h"

enum {
    MAX_ACTIVE_JOBS = 100
};

/* How long to wait for a child: to die when cancelled, to have died before its job is resumed or
 * deleted, and to save its work when the service stops. */
static const double CANCEL_SECONDS = 1, RELEASE_SECONDS = 10, SAVE_SECONDS = 4;

Jobs *jobs_open(const char *folder, Error *error)
{
    g_autofree char *path = xasprintf("%s/jobs.sqlite", folder);
    Store *store = store_open(path, error);
    if (!store)
        return NULL;
    Jobs *jobs = xmalloc(sizeof *jobs);
    *jobs = (Jobs){.folder = xstrdup(folder),
                   .lock = PTHREAD_MUTEX_INITIALIZER,
                   .changed = PTHREAD_COND_INITIALIZER,
                   .store = store};
    return jobs;
}

bool jobs_start(Jobs *jobs, JobHooks hooks, Error *error)
{
    signal(SIGCHLD, SIG_DFL); /* whoever started us may have ignored it, and with it exit codes */
    jobs->hooks = hooks;
    jobs->started = pthread_create(&jobs->runner, NULL, runner_run, jobs) == 0;
    return jobs->started || failure(error, ERROR_SYSTEM, "cannot start the thread that runs jobs");
}

static void signal_child(const Jobs *jobs, int signal_number)
{
    if (jobs->child)
        child_signal(jobs->child, signal_number);
}

static void stop_runner(Jobs *jobs)
{
    pthread_mutex_lock(&jobs->lock);
    jobs->closing = true;
    pthread_cond_broadcast(&jobs->changed);
    signal_child(jobs, SIGTERM);
    double deadline = clock_seconds() + SAVE_SECONDS;
    while (jobs->child && jobs_await_change(jobs, deadline))
        continue;
    signal_child(jobs, SIGKILL);
    pthread_mutex_unlock(&jobs->lock);
    pthread_join(jobs->runner, NULL);
}

void jobs_close(Jobs *jobs)
{
    if (!jobs)
        return;
    if (jobs->started)
        stop_runner(jobs);
    store_close(jobs->store);
    free(jobs->folder);
    free(jobs);
}

char *jobs_folder_of(const Jobs *jobs, const Job *job)
{
    return xasprintf("%s/%s", jobs->folder, job->id);
}

/* These are called with the lock held. */

static bool is_current(const Jobs *jobs, const char *id)
{
    return jobs->current.request && strcmp(jobs->current.id, id) == 0;
}

static const Job *true_record(const Jobs *jobs, const Job *stored)
{
    return is_current(jobs, stored->id) ? &jobs->current : stored;
}

static bool find(Jobs *jobs, const char *id, Job *job, Error *error)
{
    if (!is_current(jobs, id))
        return store_find(jobs->store, id, job, error);
    *job = job_copy(&jobs->current);
    return true;
}

static bool refuse_state(const Job *job, const char *wish, Error *error)
{
    return failure(error, ERROR_CONFLICT, "the job cannot be %s: its state is '%s'", wish,
                   job_state_names[job->state]);
}

/* Until the runner has let go of a job that has ended. */
static void await_release(Jobs *jobs, const char *id, double seconds)
{
    double deadline = clock_seconds() + seconds;
    while (is_current(jobs, id) && !job_is_active(&jobs->current) &&
           jobs_await_change(jobs, deadline))
        continue;
}

static bool find_ended(Jobs *jobs, const char *id, const char *wish, Job *job, Error *error)
{
    await_release(jobs, id, RELEASE_SECONDS);
    if (!find(jobs, id, job, error))
        return false;
    if (job_is_active(job))
        return refuse_state(job, wish, error);
    return !is_current(jobs, id) ||
           failure(error, ERROR_CONFLICT,
                   "the job is still ending, or the disk is full; try again");
}

static bool enqueue(Jobs *jobs, const Job *job, Error *error)
{
    JobList active;
    bool ok = store_list_active(jobs->store, &active, error);
    if (ok && active.count >= MAX_ACTIVE_JOBS)
        ok =
            failure(error, ERROR_CONFLICT, "the queue is at its limit of %d jobs", MAX_ACTIVE_JOBS);
    job_list_free(&active);
    pthread_cond_broadcast(&jobs->changed);
    return ok && store_save(jobs->store, job, SAVE_DURABLY, error);
}

/* On a full disk the child must die all the same. The runner sees to the record then. */
static void cancel_current(Jobs *jobs, const char *id)
{
    job_end(&jobs->current, JOB_CANCELLED, NULL);
    signal_child(jobs, SIGKILL);
    store_save(jobs->store, &jobs->current, SAVE_DURABLY, &(Error){0});
    await_release(jobs, id, CANCEL_SECONDS);
}

static bool cancel(Jobs *jobs, Job *job, Error *error)
{
    if (job->state == JOB_CANCELLED)
        return true;
    if (!job_is_active(job))
        return refuse_state(job, "cancelled", error);
    if (job->state == JOB_RUNNING && job->result)
        return failure(error, ERROR_CONFLICT, "the job cannot be cancelled: its work is done");
    job_end(job, JOB_CANCELLED, NULL);
    if (!is_current(jobs, job->id))
        return store_save(jobs->store, job, SAVE_DURABLY, error);
    cancel_current(jobs, job->id);
    return true;
}

static bool resume(Jobs *jobs, Job *job, Error *error)
{
    if (job->state == JOB_SUCCEEDED)
        return refuse_state(job, "resumed", error);
    job->state = JOB_QUEUED;
    job->finished = job->crashes = job->service_crashes = 0;
    json_decref(job->error);
    job->error = NULL;
    return enqueue(jobs, job, error);
}

/* The folder goes first, since a record without one is harmless, and frees the room to do it in. */
static bool erase(Jobs *jobs, const Job *job, Error *error)
{
    g_autofree char *folder = jobs_folder_of(jobs, job);
    return remove_tree(folder, error) && store_delete(jobs->store, job->id, error);
}

/* And these take it. */

bool jobs_submit(Jobs *jobs, const Job *job, Error *error)
{
    pthread_mutex_lock(&jobs->lock);
    bool ok = enqueue(jobs, job, error);
    pthread_mutex_unlock(&jobs->lock);
    return ok;
}

bool jobs_find(Jobs *jobs, const char *id, Job *job, Error *error)
{
    pthread_mutex_lock(&jobs->lock);
    bool ok = find(jobs, id, job, error);
    pthread_mutex_unlock(&jobs->lock);
    return ok;
}

bool jobs_cancel(Jobs *jobs, const char *id, Job *job, Error *error)
{
    pthread_mutex_lock(&jobs->lock);
    bool ok = find(jobs, id, job, error) && cancel(jobs, job, error);
    pthread_mutex_unlock(&jobs->lock);
    return ok;
}

bool jobs_resume(Jobs *jobs, const char *id, Job *job, Error *error)
{
    pthread_mutex_lock(&jobs->lock);
    bool ok = find_ended(jobs, id, "resumed", job, error) && resume(jobs, job, error);
    pthread_mutex_unlock(&jobs->lock);
    return ok;
}

bool jobs_delete(Jobs *jobs, const char *id, Error *error)
{
    Job job;
    pthread_mutex_lock(&jobs->lock);
    bool ok = find_ended(jobs, id, "deleted", &job, error) && erase(jobs, &job, error);
    pthread_mutex_unlock(&jobs->lock);
    job_free(&job);
    return ok;
}

json_t *jobs_describe_all(Jobs *jobs, Error *error)
{
    JobList all;
    pthread_mutex_lock(&jobs->lock);
    json_t *entries = store_list_all(jobs->store, &all, error) ? json_array() : NULL;
    for (size_t i = 0; entries && i < all.count; i++) {
        Job job = job_copy(true_record(jobs, &all.jobs[i]));
        json_t *entry = job_describe(&job);
        json_object_del(entry, "result");
        json_array_append_new(entries, entry);
        job_free(&job);
    }
    pthread_mutex_unlock(&jobs->lock);
    job_list_free(&all);
    return entries;
}

bool jobs_read_log(Jobs *jobs, const char *id, Buffer *text, Error *error)
{
    Job job;
    pthread_mutex_lock(&jobs->lock);
    bool ok = find(jobs, id, &job, error) && store_read_log(jobs->store, id, text, error);
    pthread_mutex_unlock(&jobs->lock);
    job_free(&job);
    return ok;
}

bool jobs_check_unneeded(Jobs *jobs, const char *need, Error *error)
{
    JobList active;
    pthread_mutex_lock(&jobs->lock);
    bool ok = store_list_active(jobs->store, &active, error);
    for (size_t i = 0; ok && i < active.count; i++) {
        const Job *job = true_record(jobs, &active.jobs[i]);
        if (job_is_active(job) && json_lists(job->needs, need)) {
            ok = failure(error, ERROR_CONFLICT, "job %s is %s, and needs %s", job->id,
                         job_state_names[job->state], need);
        }
    }
    pthread_mutex_unlock(&jobs->lock);
    job_list_free(&active);
    return ok;
}
