/* Writing HTML and SVG in which users' text can only ever be text. */
#pragma once

#include "base/buffer.h"

/* The format is markup, and every argument is escaped. Strings must be UTF-8. GLib, which does
 * the work, knows no "%*": write a number of varying precision with buffer_printf(). */
void markup(Buffer *page, const char *format, ...) PRINTF_LIKE(2);

/* The colour that stands for an arm throughout a report. */
const char *arm_colour(size_t arm);

/* Its name, after a dot of that colour. */
void markup_arm(Buffer *page, size_t arm, const char *name);
