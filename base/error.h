/* Failures that are not our own bugs.
 *
 * A function that can meet bad input takes an Error last and returns false or NULL. The kind lets
 * the server choose a status and the command line an exit code; the message is for the user, and
 * names the cause and the limit. Our own bugs assert instead. */
#pragma once

#include <stdbool.h>

#define PRINTF_LIKE(format_at) __attribute__((format(printf, format_at, (format_at) + 1)))

typedef enum {
    ERROR_NONE,
    ERROR_USAGE,       /* a malformed request, option or recipe */
    ERROR_NOT_FOUND,   /* no such file, model or route */
    ERROR_TOO_LARGE,   /* past a stated limit */
    ERROR_UNSUPPORTED, /* not a format that we read */
    ERROR_INVALID,     /* a known format, but damaged, ambiguous or inconsistent */
    ERROR_CONFLICT,    /* going on would destroy or mix up someone's work */
    ERROR_NO_SPACE,    /* the disk, or our share of it, is full */
    ERROR_SYSTEM,      /* the operating system or a library refused */
} ErrorKind;

typedef struct {
    ErrorKind kind;
    char message[1024];
} Error;

void error_set(Error *error, ErrorKind kind, const char *format, ...) PRINTF_LIKE(3);

/* Takes the kind from errno, and ends the message with its text. */
void error_set_errno(Error *error, const char *format, ...) PRINTF_LIKE(2);

/* Puts "context: " before the message. */
void error_prefix(Error *error, const char *format, ...) PRINTF_LIKE(2);

/* For `return failure(error, ...)`. Macros, so that the compiler sees the false. */
#define failure(...) (error_set(__VA_ARGS__), false)
#define failure_errno(...) (error_set_errno(__VA_ARGS__), false)
#define failure_within(...) (error_prefix(__VA_ARGS__), false)
