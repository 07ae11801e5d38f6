/* Lines on standard error, whole even when threads write at once. Control characters are shown as
 * '?', so that a file name cannot forge a line or steer a terminal. */
#pragma once

#include "base/error.h"

void log_info(const char *format, ...) PRINTF_LIKE(1);
void log_warning(const char *format, ...) PRINTF_LIKE(1);
void log_error(const char *format, ...) PRINTF_LIKE(1);
