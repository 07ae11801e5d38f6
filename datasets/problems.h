/* What is wrong with a set of files. An Error holds one cause; someone who is mending a folder
 * needs all of them at once. */
#pragma once

#include <stddef.h>

#include "base/error.h"

/* A zeroed Problems is empty and ready. Each message names its files. */
typedef struct {
    char **messages;
    size_t count;
} Problems;

void problems_add(Problems *problems, const char *format, ...) PRINTF_LIKE(2);

/* Moves all of `more` to the end of `problems`. */
void problems_take(Problems *problems, Problems *more);

/* Logs each as an error, and empties the list. */
void problems_report(Problems *problems);

void problems_free(Problems *problems);
