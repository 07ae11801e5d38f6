/* What a user should know about a result that is still the best reading of their files. */
#pragma once

#include "base/error.h"

enum {
    MAX_WARNINGS = 6,
    MAX_WARNING_LENGTH = 200,
};

/* A zeroed Warnings is empty and ready. It owns no memory. */
typedef struct {
    int count;
    char messages[MAX_WARNINGS][MAX_WARNING_LENGTH];
} Warnings;

void warnings_add(Warnings *warnings, const char *format, ...) PRINTF_LIKE(2);
