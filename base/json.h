/* Small additions to Jansson. */
#pragma once

#include <glib.h>
#include <jansson.h>
#include <math.h>

/* JSON has no NaN or infinity, and Jansson refuses them. */
static inline json_t *json_real_or_null(double number)
{
    return isfinite(number) ? json_real(number) : json_null();
}

static inline double number_or_nan(const json_t *value)
{
    return json_is_number(value) ? json_number_value(value) : NAN;
}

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

/* A loop over a JSON array, or over none. */
#define FOR_EACH(array, index, item) \
    for (size_t index = 0; ((item) = json_array_get(array, index)); (index)++)
