#pragma once

#include <time.h>

/* For intervals: it never goes back, and its zero means nothing. */
static inline double clock_seconds(void)
{
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (double)now.tv_sec + (double)now.tv_nsec * 1e-9;
}

/* For people and records: UTC, as RFC 3339 writes it. */
typedef struct {
    char text[sizeof "2000-01-01T00:00:00Z"];
} Timestamp;

static inline Timestamp timestamp_of(time_t moment)
{
    Timestamp stamp = {""};
    struct tm parts;
    if (gmtime_r(&moment, &parts))
        strftime(stamp.text, sizeof stamp.text, "%FT%TZ", &parts);
    return stamp;
}
