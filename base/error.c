#include "base/error.h"

#include <errno.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>

/* Writes "<format>: <tail>", or the format alone. The tail may be the error's own message. */
static void compose(Error *error, const char *format, va_list arguments, const char *tail)
{
    char message[sizeof error->message];
    size_t length = (size_t)vsnprintf(message, sizeof message, format, arguments);
    if (*tail && length < sizeof message) {
        int room = (int)(sizeof message - length);
        snprintf(message + length, room, ": %.*s", room, tail);
    }
    memcpy(error->message, message, sizeof message);
}

void error_set(Error *error, ErrorKind kind, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    error->kind = kind;
    compose(error, format, arguments, "");
    va_end(arguments);
}

static ErrorKind kind_of(int cause)
{
    if (cause == ENOSPC || cause == EDQUOT || cause == EFBIG)
        return ERROR_NO_SPACE;
    return cause == ENOENT ? ERROR_NOT_FOUND : ERROR_SYSTEM;
}

void error_set_errno(Error *error, const char *format, ...)
{
    int cause = errno;
    va_list arguments;
    va_start(arguments, format);
    error->kind = kind_of(cause);
    compose(error, format, arguments, strerror(cause));
    va_end(arguments);
}

void error_prefix(Error *error, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    compose(error, format, arguments, error->message);
    va_end(arguments);
}
