/* The records and logs of jobs, in SQLite. For one thread at a time. Private to jobs/. */
#pragma once

#include "base/buffer.h"
#include "jobs/job.h"

typedef struct Store Store;

/* Creates it if need be. One from a newer release is ERROR_UNSUPPORTED, and is left untouched. */
Store *store_open(const char *path, Error *error);
void store_close(Store *store);

typedef enum {
    SAVE_LIGHTLY, /* outlives the process */
    SAVE_DURABLY, /* and a power cut */
} SaveMode;

/* Adds the job, or replaces its record. */
bool store_save(Store *store, const Job *job, SaveMode mode, Error *error);

/* With its log. */
bool store_delete(Store *store, const char *id, Error *error);

bool store_find(Store *store, const char *id, Job *job, Error *error);

typedef struct {
    Job *jobs;
    size_t count;
} JobList;

/* Newest first. The caller frees the list whatever the outcome. */
bool store_list_all(Store *store, JobList *list, Error *error);

/* The same for those that are running or queued, in the order of their turns. */
bool store_list_active(Store *store, JobList *list, Error *error);

void job_list_free(JobList *list);

/* Only a job's latest lines are kept, and only if there is room for them. */
void store_add_line(Store *store, const char *id, const char *line);
bool store_read_log(Store *store, const char *id, Buffer *text, Error *error);
