/* Allocation that cannot fail.
 *
 * Every size that comes from outside is checked against a limit first, so running out of memory
 * means that the machine is too small, and ends the process. Release with free(). */
#pragma once

#include <stddef.h>
#include <stdlib.h>

#include "base/error.h"

#define COUNT_OF(array) (sizeof(array) / sizeof *(array))
#define NEVER_NULL __attribute__((returns_nonnull, warn_unused_result))

enum {
    CACHE_LINE = 64
};

void *xmalloc(size_t size) NEVER_NULL;
void *xcalloc(size_t count, size_t size) NEVER_NULL;
void *xreallocarray(void *items, size_t count, size_t size) NEVER_NULL;
void *xmalloc_aligned(size_t size) NEVER_NULL; /* starts on a cache line */
char *xstrdup(const char *text) NEVER_NULL;
char *xasprintf(const char *format, ...) PRINTF_LIKE(1) NEVER_NULL;

/* Makes room for one more item in an array that has only ever been grown by this function. The
 * capacity is implied: the next power of two. */
void *grow_array(void *items, size_t count, size_t size) NEVER_NULL;

/* APPEND(list->items, list->count) = item; */
#define APPEND(items, count) \
    (*((items) = grow_array(items, count, sizeof *(items)), &(items)[(count)++]))
