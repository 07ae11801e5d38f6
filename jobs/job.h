/* One job's record.
 *
 *     queued -> running -> succeeded, failed or cancelled
 *
 * A crash, or the end of the service, puts a running job back in the queue. So does resuming one
 * that has failed or been cancelled. */
#pragma once

#include <jansson.h>
#include <stdbool.h>
#include <uuid/uuid.h>

typedef enum {
    JOB_QUEUED,
    JOB_RUNNING,
    JOB_SUCCEEDED,
    JOB_FAILED,
    JOB_CANCELLED,
} JobState;

extern const char *const job_state_names[];

/* It owns its JSON. A zeroed Job is none. */
typedef struct {
    char id[UUID_STR_LEN];
    JobState state;

    /* These three never change, and the first two mean nothing to the queue. */
    json_t *request; /* what was asked for */
    json_t *plan;    /* how to do it */
    json_t *needs;   /* an array of phrases for what must stay as it is while the job is active */

    json_t *status;   /* an object: the child's reports of progress, merged */
    json_t *warnings; /* an array of the child's */
    json_t *result;   /* what the child printed, once it has finished; or NULL */
    json_t *error;    /* a string, or NULL */

    int attempts;
    double furthest;              /* the most progress that an attempt has made */
    int crashes, service_crashes; /* since then */
    json_int_t created, started, progressed, finished; /* Unix times; 0 until it happens */
} Job;

/* Queued, with a new id. It shares the JSON. */
Job job_create(json_t *request, json_t *plan, json_t *needs);
Job job_copy(const Job *job);
void job_free(Job *job);

/* Queued or running. */
bool job_is_active(const Job *job);

/* Makes it succeeded, failed or cancelled. The reason may be NULL. */
void job_end(Job *job, JobState state, const char *reason);

/* Whether an array of strings, such as its needs, holds this one. */
bool json_lists(const json_t *strings, const char *text);

/* All of it, as it is stored; to be freed. Later releases must read what this one writes. */
char *job_to_record(const Job *job);
bool job_from_record(Job *job, const char *record);

/* As callers see it. */
json_t *job_describe(const Job *job);
