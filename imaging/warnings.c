#include "imaging/warnings.h"

#include <assert.h>
#include <stdarg.h>
#include <stdio.h>

void warnings_add(Warnings *warnings, const char *format, ...)
{
    assert(warnings->count < MAX_WARNINGS);
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(warnings->messages[warnings->count++], MAX_WARNING_LENGTH, format, arguments);
    va_end(arguments);
}
