/* Values for --json that Jansson would refuse as they are. */
#pragma once

#include <glib.h>
#include <jansson.h>
#include <math.h>

/* A file name need not be UTF-8. */
static inline json_t *json_text(const char *text)
{
    g_autofree char *valid = g_utf8_make_valid(text, -1);
    return json_string(valid);
}

static inline json_t *json_real_or_null(double number)
{
    return isfinite(number) ? json_real(number) : json_null();
}
