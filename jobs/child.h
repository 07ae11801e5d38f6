/* A child process that runs one of this program's own commands, seen from both sides.
 *
 * The child prints its result, which is one JSON document, on standard output. Each line on
 * standard error is either a log line or, if it starts with a brace, a report of progress in JSON.
 */
#pragma once

#include <jansson.h>
#include <stdio.h>
#include <sys/types.h>

#include "base/error.h"

typedef enum {
    CHILD_NONE,
    CHILD_DESCRIBES, /* prints the command's options */
    CHILD_CHECKS,    /* checks them, and prints the memory that the work would take */
    CHILD_WORKS,
} ChildRole;

/* The child's side */

/* Call it first in main(). A child then dies with its parent, is the first to be killed when memory
 * runs out, and works only on idle cores. */
void child_settle(void);

ChildRole child_role(void);

/* The parent's side */

typedef struct {
    pid_t pid;
    FILE *messages, *output;
    char *line;
    char *first_error, *last_error; /* that it logged; or NULL */
} Child;

/* `arguments` start with the command's name, and end in NULL. The child runs in the open `folder`,
 * and keeps it open. It is killed when the calling thread ends. */
bool child_start(Child *child, ChildRole role, char *const *arguments, int folder, Error *error);

/* The next line in UTF-8, valid until the one after; NULL once the child has ended. */
const char *child_read_line(Child *child);

/* What follows "warning: " in such a line, or NULL. */
const char *child_warning_in(const char *line);

/* Any thread may call it, until child_finish(). */
void child_signal(const Child *child, int signal_number);

/* After the last line. Returns the result, for the caller to release; or NULL, with the reason in
 * the child's own words. `crashed` says that a signal ended it. */
json_t *child_finish(Child *child, bool *crashed, Error *error);

/* All of that, for a role that is over in a moment. */
json_t *child_ask(ChildRole role, char *const *arguments, const char *folder, Error *error);
