/* A durable queue of child processes, which run one at a time and in order.
 *
 * A job is a record and a folder. Its command must be one that resumes when it is run again in that
 * folder, since that is all that the queue does after a crash. Any thread may call any of this. */
#pragma once

#include "base/buffer.h"
#include "jobs/job.h"

/* A file whose name starts with this is removed from a job's folder when its child has ended. */
#define JOB_PASSING_FILE ".polypd-"

typedef struct Jobs Jobs;

/* What a job means. They are called on the queue's own thread, and read only the job's request,
 * plan and result. */
typedef struct {
    /* The command for an attempt, as child_start() takes it; for g_strfreev(). */
    char **(*command)(void *context, const Job *job, const char *folder, Error *error);

    /* Puts the finished work to use, and returns the job's result: the child's, or another. After a
     * crash it is called again, and must find what it has done already. */
    json_t *(*deliver)(void *context, const Job *job, const char *folder, Error *error);
    void *context;
} JobHooks;

/* The folder must be this process's alone. No job runs until jobs_start(). */
Jobs *jobs_open(const char *folder, Error *error);
bool jobs_start(Jobs *jobs, JobHooks hooks, Error *error);

/* A running job gets a few seconds to save its work, and stays queued for the next start. */
void jobs_close(Jobs *jobs);

bool jobs_submit(Jobs *jobs, const Job *job, Error *error);

/* This and the next two give a copy, which the caller frees whatever the outcome. */
bool jobs_find(Jobs *jobs, const char *id, Job *job, Error *error);

/* Kills its child at once. What the child had saved is kept, for jobs_resume(). */
bool jobs_cancel(Jobs *jobs, const char *id, Job *job, Error *error);

/* Of a job that has failed or been cancelled. */
bool jobs_resume(Jobs *jobs, const char *id, Job *job, Error *error);

/* The record, log and folder of a job that has ended. */
bool jobs_delete(Jobs *jobs, const char *id, Error *error);

/* An array, newest first, without their results. */
json_t *jobs_describe_all(Jobs *jobs, Error *error);

bool jobs_read_log(Jobs *jobs, const char *id, Buffer *text, Error *error);

/* To be freed. The folder exists only while there is something in it. */
char *jobs_folder_of(const Jobs *jobs, const Job *job);

/* ERROR_CONFLICT if an active job has the phrase among its needs. */
bool jobs_check_unneeded(Jobs *jobs, const char *need, Error *error);
