#include "cli/progress.h"

#include <stdio.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/json.h"
#include "base/log.h"
#include "jobs/child.h"

#define ERASE_LINE "\r\033[K"

static const double BAR_SECONDS = 0.1, REPORT_SECONDS = 0.25, LINE_SECONDS = 10;
static const char FULL_BAR[] = "====================";

static json_t *next_report;

void progress_note(const char *name, json_t *value)
{
    if (child_role() != CHILD_WORKS) {
        json_decref(value);
        return;
    }
    next_report = next_report ? next_report : json_object();
    json_object_set_new(next_report, name, value);
}

void progress_flush(void)
{
    if (json_object_size(next_report) == 0)
        return;
    g_autofree char *line = json_dumps(next_report, JSON_COMPACT | JSON_REAL_PRECISION(6));
    fprintf(stderr, "%s\n", line);
    json_object_clear(next_report);
}

/* The time left is that of the whole command, at the pace of this stretch. */
static void report(const Progress *progress, size_t done, double seconds_each)
{
    double share_each = (progress->to - progress->from) / (double)progress->total;
    double share = progress->from + share_each * (double)done;
    progress_note("stage", json_text(progress->label));
    if (share_each > 0)
        progress_note("progress", json_real(fmin(share, 1)));
    progress_note("seconds_left",
                  json_real_or_null(round(seconds_each * fdim(1, share) / share_each)));
    progress_flush();
}

Progress progress_start(const char *label, size_t done, size_t total)
{
    double now = clock_seconds();
    double shown = child_role() == CHILD_WORKS ? -INFINITY : now;
    return (Progress){label, done, total, now, shown, isatty(STDERR_FILENO), .from = 0, .to = 1};
}

void progress_update(Progress *progress, size_t done, const char *detail)
{
    double now = clock_seconds();
    bool is_job = child_role() == CHILD_WORKS;
    double interval = is_job ? REPORT_SECONDS : progress->on_terminal ? BAR_SECONDS : LINE_SECONDS;
    if (done <= progress->first || now - progress->shown < interval)
        return;
    progress->shown = now;

    double seconds_each = (now - progress->started) / (double)(done - progress->first);
    if (is_job) {
        report(progress, done, seconds_each);
        return;
    }
    int left = (int)(seconds_each * (double)(progress->total - done));
    char status[256];
    snprintf(status, sizeof status, "%zu/%zu, %d:%02d left%s%s", done, progress->total, left / 60,
             left % 60, detail ? ", " : "", detail ? detail : "");

    if (progress->on_terminal) {
        int width = sizeof FULL_BAR - 1, filled = (int)(width * done / progress->total);
        fprintf(stderr, ERASE_LINE "%s [%-*.*s] %s", progress->label, width, filled, FULL_BAR,
                status);
    } else {
        log_info("%s %s", progress->label, status);
    }
}

void progress_clear(const Progress *progress)
{
    if (progress->on_terminal)
        fputs(ERASE_LINE, stderr);
}
