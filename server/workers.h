/* Threads behind a bounded queue. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

typedef struct Workers Workers;

/* The submitter's, embedded in whatever the work is about. */
typedef struct Work {
    /* `alone`: no other work has been running of late. Only worker 0 is ever alone. */
    void (*run)(struct Work *work, int worker, bool alone);

    /* Follows run() once the worker counts as free, or replaces it if the queue is closed first. */
    void (*finish)(struct Work *work);

    struct Work *next;
} Work;

/* `capacity` is how many may wait, beside those that run. NULL if threads cannot be had. */
Workers *workers_start(int count, size_t capacity);

/* False, and nothing is called, if the queue is full or closed. */
bool workers_submit(Workers *workers, Work *work);

/* Finishes what waits without running it, and returns when what runs has finished too. */
void workers_close(Workers *workers);

/* Once closed, and when nobody can submit any more. */
void workers_free(Workers *workers);
