#include "datasets/problems.h"

#include <glib.h>
#include <stdarg.h>

#include "base/log.h"
#include "base/memory.h"

void problems_add(Problems *problems, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    APPEND(problems->messages, problems->count) = g_strdup_vprintf(format, arguments);
    va_end(arguments);
}

void problems_take(Problems *problems, Problems *more)
{
    for (size_t i = 0; i < more->count; i++)
        APPEND(problems->messages, problems->count) = more->messages[i];
    more->count = 0;
    problems_free(more);
}

void problems_report(Problems *problems)
{
    for (size_t i = 0; i < problems->count; i++)
        log_error("%s", problems->messages[i]);
    problems_free(problems);
}

void problems_free(Problems *problems)
{
    for (size_t i = 0; i < problems->count; i++)
        g_free(problems->messages[i]);
    free(problems->messages);
    *problems = (Problems){0};
}
