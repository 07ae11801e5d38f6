/* The forms in which `evaluate` gives its results. */
#pragma once

#include <jansson.h>

#include "training/report/report.h"

typedef struct {
    TestSet *sets;
    size_t count;
    const Model *model; /* NULL for predictions */
    double threshold;
    TruePrompt prompt;
} Results;

/* A row for a table of options. */
// clang-format off
#define WORST_OPTION(count) \
    {"worst", "N", "show each data set's N worst frames, with their names, in the report", \
     .integer = &(count), .min = 0, .max = REPORT_MOST_FRAMES}
// clang-format on

void results_log_warnings(const Results *results);
void results_print(const Results *results);
json_t *results_json(const Results *results);

/* Appends the HTML report. With `worst` frames, the evaluations must have kept their masks. */
bool results_page(const Results *results, size_t worst, Buffer *page, Error *error);

/* The CSV file with a row for each frame. The header is terminated, and so also a string. */
void per_image_header(Buffer *csv);
void per_image_rows(const Results *results, Buffer *csv);

/* The columns of that file which `compare` writes too. */
void frame_columns(Buffer *csv);
void frame_fields(const TestSet *set, const Evaluation *evaluation, size_t frame, Buffer *csv);

/* Pads it to `width`, and shows control characters, which could steer the terminal, as '?'. */
void print_name(const char *name, int width);
