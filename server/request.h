/* A request as a handler sees it: whole, and already let in. */
#pragma once

#include <stdatomic.h>

#include "base/buffer.h"

typedef struct {
    const char *name;
    Bytes value;
} Parameter;

/* Everything that it points to lasts until the reply has been sent. */
typedef struct {
    const char *content_type; /* "" if there is none */
    char *subject;    /* what stands for the {part} of the route's path; NULL if it has none */
    Parameter *query; /* decoded, in the caller's order */
    size_t query_count;
    Bytes body;
    const char *file; /* holds an upload's body, and is then removed unless it has been renamed */
    size_t file_size;
    bool draining;                /* the server has been told to stop */
    const atomic_bool *abandoned; /* becomes true when it will wait no longer: for long handlers */

    /* Only for a route that is queued. */
    int worker;    /* below the number of workers; no two running requests share one */
    bool alone;    /* no other request wants a core, so this one may use them all */
    double waited; /* for the worker, in seconds */
} Request;
