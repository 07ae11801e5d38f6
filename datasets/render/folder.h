/* A data set of rendered frames on disk: images/, masks/ and depth/, paired by stem.
 *
 * No file is ever replaced. Each carries a note of what made it, so that a later run can tell its
 * own unfinished work, which it completes, from anything else, which it refuses to mix with. */
#pragma once

#include <stddef.h>
#include <stdint.h>

#include "base/error.h"

enum {
    RENDER_MAX_COUNT = 1000000
};

typedef struct {
    const char *folder;
    uint64_t seed;
    int count, size, threads;
    int scope; /* a Scope */
    /* May be NULL. Called by one thread at a time, with the frames that this run has finished and
     * the number that it has to make. */
    void (*on_progress)(void *context, size_t done, size_t total);
    void *context;
} RenderJob;

/* `rendered` gets the number of frames that were not already there. */
bool render_folder(const RenderJob *job, size_t *rendered, Error *error);
