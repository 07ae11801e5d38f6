/* Progress on standard error: a bar on a terminal, a line now and then elsewhere, and reports in
 * JSON when the command is a job of the service. */
#pragma once

#include <jansson.h>
#include <stdbool.h>
#include <stddef.h>

typedef struct {
    const char *label;
    size_t first, total;
    double started, shown;
    bool on_terminal;

    /* The stretch of the whole command that this covers, as shares. It is all of it, unless the
     * caller says otherwise. */
    double from, to;
} Progress;

/* `done` is what an earlier run finished: it counts as progress, but not towards the rate. */
Progress progress_start(const char *label, size_t done, size_t total);

/* Cheap enough to call for every item, from one thread at a time. The detail may be NULL. */
void progress_update(Progress *progress, size_t done, const char *detail);

/* Erases the bar: call it before logging a line, and at the end. */
void progress_clear(const Progress *progress);

/* Adds a figure to a job's next report, and takes over the value. */
void progress_note(const char *name, json_t *value);

/* Sends that report now. */
void progress_flush(void);
