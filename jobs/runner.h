/* The queue's state, and the thread that runs its jobs. Private to jobs/. */
#pragma once

#include <pthread.h>

#include "jobs/child.h"
#include "jobs/jobs.h"
#include "jobs/store.h"

struct Jobs {
    char *folder;
    JobHooks hooks;
    pthread_t runner;
    bool started;

    pthread_mutex_t lock; /* over what follows */
    pthread_cond_t changed;
    Store *store;
    bool closing;

    /* The job in the runner's hands, if any. This record is the true one: the store may lag behind
     * it, as when the disk is full. */
    Job current;
    const Child *child; /* NULL unless it has one */
};

/* The thread's function, of the Jobs. It returns once the queue is closing and no child is left. */
void *runner_run(void *queue);

/* Waits for `changed`, with the lock held. False once clock_seconds() is past the deadline. */
bool jobs_await_change(Jobs *jobs, double deadline);
