/* One attempt at a job:
 *
 *     take it -> start its child -> follow its messages -> store its result -> deliver -> let go
 *
 * The service may be killed between any two of these. The next one then finds the job running, and
 * makes another attempt, which skips to the delivery if the result was stored.
 *
 * Every function here is entered with the lock held. Those that wait, or call a hook, release it
 * meanwhile, and may come back to find the job cancelled or the queue closing. */
#include "jobs/runner.h"

#include <fcntl.h>
#include <ftw.h>
#include <glib.h>
#include <math.h>
#include <sys/file.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/file.h"
#include "base/json.h"
#include "base/log.h"
#include "base/memory.h"

enum {
    /* In a row, without getting further than before. A service dies for many reasons of its own. */
    MAX_CRASHES = 5,
    MAX_SERVICE_CRASHES = 20,

    MAX_WARNINGS = 20,
    RETRY_SECONDS = 1,
    MAX_OPEN_FOLDERS = 8,
};

bool jobs_await_change(Jobs *jobs, double deadline)
{
    double whole, fraction = modf(deadline, &whole);
    struct timespec moment = {(time_t)whole, (long)(fraction * 1e9)};
    return pthread_cond_clockwait(&jobs->changed, &jobs->lock, CLOCK_MONOTONIC, &moment) == 0;
}

static bool may_go_on(const Jobs *jobs)
{
    return jobs->current.state == JOB_RUNNING && !jobs->closing;
}

static void fail(Job *job, const Error *error)
{
    if (job->state == JOB_RUNNING)
        job_end(job, JOB_FAILED, error->message);
}

/* The child's messages */

static void note_progress(Jobs *jobs, const json_t *report)
{
    Job *job = &jobs->current;
    json_object_update(job->status, (json_t *)report);
    job->progressed = time(NULL);
    double progress = number_of(report, "progress");
    if (progress > job->furthest) {
        job->furthest = progress;
        job->crashes = job->service_crashes = 0;
    }
    store_save(jobs->store, job, SAVE_LIGHTLY, &(Error){0});
}

/* Each attempt may repeat those of the last. The oldest give way: the result's come at the end. */
static void note_warning(Job *job, const char *warning)
{
    if (json_lists(job->warnings, warning))
        return;
    if (json_array_size(job->warnings) == MAX_WARNINGS)
        json_array_remove(job->warnings, 0);
    json_array_append_new(job->warnings, json_string(warning));
}

static void note_line(Jobs *jobs, const char *line)
{
    json_auto_t *report = line[0] == '{' ? json_loads(line, 0, NULL) : NULL;
    const char *warning = child_warning_in(line);
    if (report)
        note_progress(jobs, report);
    else
        store_add_line(jobs->store, jobs->current.id, line);
    if (warning)
        note_warning(&jobs->current, warning);
}

static void follow(Jobs *jobs, Child *child)
{
    jobs->child = child;
    for (const char *line = ""; line;) {
        pthread_mutex_unlock(&jobs->lock);
        line = child_read_line(child);
        pthread_mutex_lock(&jobs->lock);
        if (line)
            note_line(jobs, line);
    }
    jobs->child = NULL;
}

/* An attempt */

static void count_crash(Jobs *jobs, int *crashes, int limit, const char *cause)
{
    Job *job = &jobs->current;
    g_autofree char *line = xasprintf("polypd: this attempt ended early: %s", cause);
    store_add_line(jobs->store, job->id, line);
    if (++*crashes < limit)
        return;
    g_autofree char *reason = xasprintf(
        "the job crashed %d times without getting further; the last time, %s", *crashes, cause);
    job_end(job, JOB_FAILED, reason);
}

/* A command that is told to stop, by whomever, reports "stopped" and exits as if it had failed. */
static void run_child(Jobs *jobs, char *const *command, int folder)
{
    Job *job = &jobs->current;
    Child child;
    Error error;
    if (!child_start(&child, CHILD_WORKS, command, folder, &error)) {
        fail(job, &error);
        return;
    }
    follow(jobs, &child);
    bool crashed;
    job->result = child_finish(&child, &crashed, &error);
    bool stopped = json_object_get(job->status, "stopped");
    if (job->result || !may_go_on(jobs))
        return;
    if (crashed || stopped)
        count_crash(jobs, &job->crashes, MAX_CRASHES, error.message);
    else
        fail(job, &error);
}

/* A child shares the lock. So taking it waits out one that a killed service left dying. */
static int lock_folder(const char *path, Error *error)
{
    if (!make_directories(path, error))
        return -1;
    int folder = open(path, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    if (folder < 0)
        error_set_errno(error, "cannot open %s", path);
    else
        flock(folder, LOCK_EX);
    return folder;
}

static void work(Jobs *jobs, const char *path)
{
    Job *job = &jobs->current;
    Error error;
    pthread_mutex_unlock(&jobs->lock);
    int folder = lock_folder(path, &error);
    g_auto(GStrv) command =
        folder >= 0 ? jobs->hooks.command(jobs->hooks.context, job, path, &error) : NULL;
    pthread_mutex_lock(&jobs->lock);

    if (!command)
        fail(job, &error);
    else if (may_go_on(jobs))
        run_child(jobs, command, folder);
    if (folder >= 0)
        close(folder);
}

/* A job that has its result can no longer be cancelled. */
static void deliver(Jobs *jobs, const char *folder)
{
    Job *job = &jobs->current;
    Error error;
    json_t *result = NULL;
    if (store_save(jobs->store, job, SAVE_DURABLY, &error)) {
        pthread_mutex_unlock(&jobs->lock);
        result = jobs->hooks.deliver(jobs->hooks.context, job, folder, &error);
        pthread_mutex_lock(&jobs->lock);
    }
    if (!result) {
        fail(job, &error);
        return;
    }
    json_decref(job->result);
    job->result = result;
    job_end(job, JOB_SUCCEEDED, NULL);
}

/* What is half written or empty goes, and the folder too if that was all. */
static int sweep_entry(const char *path, const struct stat *status, int type, struct FTW *place)
{
    if (type == FTW_DP || status->st_size == 0 ||
        g_str_has_prefix(path + place->base, JOB_PASSING_FILE))
        remove(path);
    return 0;
}

/* Progress and scores still hold. These would tell of a child that is gone. */
static void forget_last_attempt(json_t *status)
{
    static const char *const passing[] = {"stage", "seconds_left", "stopped"};
    for (size_t i = 0; i < COUNT_OF(passing); i++)
        json_object_del(status, passing[i]);
}

static void attempt(Jobs *jobs)
{
    Job *job = &jobs->current;
    g_autofree char *folder = jobs_folder_of(jobs, job);
    if (job->state == JOB_RUNNING)
        count_crash(jobs, &job->service_crashes, MAX_SERVICE_CRASHES, "the service died with it");
    if (job_is_active(job)) {
        job->state = JOB_RUNNING;
        job->attempts++;
        forget_last_attempt(job->status);
        job->started = job->started ? job->started : time(NULL);
        Error error;
        if (!store_save(jobs->store, job, SAVE_DURABLY, &error))
            fail(job, &error);
    }
    if (may_go_on(jobs) && !job->result)
        work(jobs, folder);
    if (job->state == JOB_RUNNING && job->result)
        deliver(jobs, folder);
    if (job->state == JOB_RUNNING)
        job->state = JOB_QUEUED;
    nftw(folder, sweep_entry, MAX_OPEN_FOLDERS, FTW_DEPTH | FTW_PHYS);
}

/* The queue */

static bool take_next(Jobs *jobs)
{
    JobList active;
    Error error;
    if (!store_list_active(jobs->store, &active, &error))
        log_error("no job can run: %s", error.message);
    else if (active.count > 0)
        jobs->current = job_copy(&active.jobs[0]);
    job_list_free(&active);
    return jobs->current.request;
}

/* If the disk is full the queue waits here, and callers still see how the job has ended. */
static void let_go(Jobs *jobs)
{
    Job *job = &jobs->current;
    log_info("job %s: %s", job->id, job_state_names[job->state]);
    Error error;
    if (!store_save(jobs->store, job, SAVE_DURABLY, &error)) {
        log_warning("jobs wait until they can be recorded: %s", error.message);
        while (!jobs->closing && !store_save(jobs->store, job, SAVE_DURABLY, &error))
            jobs_await_change(jobs, clock_seconds() + RETRY_SECONDS);
    }
    job_free(job);
    pthread_cond_broadcast(&jobs->changed);
}

void *runner_run(void *queue)
{
    Jobs *jobs = queue;
    pthread_mutex_lock(&jobs->lock);
    while (!jobs->closing) {
        if (take_next(jobs)) {
            attempt(jobs);
            let_go(jobs);
        } else {
            pthread_cond_wait(&jobs->changed, &jobs->lock);
        }
    }
    pthread_mutex_unlock(&jobs->lock);
    return NULL;
}
