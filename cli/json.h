/* Building a result for --json, and reading it back to print it. */
#pragma once

#include <glib.h>

#include "base/json.h"

/* A file name need not be UTF-8. */
static inline json_t *json_text(const char *text)
{
    g_autofree char *valid = g_utf8_make_valid(text, -1);
    return json_string(valid);
}

static inline const char *text_of(const json_t *row, const char *key)
{
    return json_string_value(json_object_get(row, key));
}

static inline double number_of(const json_t *row, const char *key)
{
    return json_number_value(json_object_get(row, key));
}
