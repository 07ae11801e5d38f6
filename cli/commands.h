/* The commands, a file each, and how they report. */
#pragma once

#include <jansson.h>

#include "cli/options.h"

extern const Command serve_command, segment_command, evaluate_command, train_command,
    compare_command, render_command, import_command, convert_command, export_command, bench_command,
    models_command, doctor_command;

/* Logs the error and returns the exit code that goes with it. */
int report_error(const Error *error);

/* Prints a command's --json result, and releases it. */
void report_json(json_t *result);

/* Whether the service is asking if a job could run. The command then checks what it quickly can,
 * writes nothing, and ends with report_checked() and an estimate of the bytes that it would take.
 */
bool only_checking(void);
int report_checked(size_t memory);
