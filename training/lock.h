/* A lock file. The kernel releases it when its holder dies, so it can never be stale. */
#pragma once

#include "base/error.h"

/* A zeroed Lock is not held. */
typedef struct {
    char *path;
    int file;
} Lock;

/* Does not wait: a lock that is held is ERROR_CONFLICT. */
bool lock_take(Lock *lock, const char *path, Error *error);

/* Removes the file too. */
void lock_release(Lock *lock);
