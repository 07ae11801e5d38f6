#include "cli/progress.h"

#include <stdio.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/log.h"

#define ERASE_LINE "\r\033[K"

static const double BAR_SECONDS = 0.1, LINE_SECONDS = 10;
static const char FULL_BAR[] = "====================";

Progress progress_start(const char *label, size_t done, size_t total)
{
    double now = clock_seconds();
    return (Progress){label, done, total, now, now, isatty(STDERR_FILENO)};
}

void progress_update(Progress *progress, size_t done, const char *detail)
{
    double now = clock_seconds();
    double interval = progress->on_terminal ? BAR_SECONDS : LINE_SECONDS;
    if (done <= progress->first || now - progress->shown < interval)
        return;
    progress->shown = now;

    double seconds_each = (now - progress->started) / (double)(done - progress->first);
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
