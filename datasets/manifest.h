/* A hidden file in an uploaded data set: what its owner chose, and what was found in it. With that,
 * any command reads the folder as the upload did. */
#pragma once

#include <jansson.h>

#include "base/arena.h"

/* As they were typed. Either may be NULL. */
typedef struct {
    const char *labels, *foreground;
} Choices;

/* A folder without a manifest has none. */
bool manifest_read_choices(const char *folder, Choices *choices, Arena *arena, Error *error);

/* The choices and the findings as one object, which the caller releases. */
json_t *manifest_read(const char *folder, Error *error);

/* `findings` is an object, or NULL. */
bool manifest_write(const char *folder, Choices choices, json_t *findings, Error *error);
