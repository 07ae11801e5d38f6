/* The forms in which `evaluate` gives its results. */
#pragma once

#include <jansson.h>

#include "training/evaluation.h"
#include "training/study/overlap.h"

typedef struct {
    Dataset dataset;
    const char *predictions_folder; /* these two are NULL when a model is scored */
    const Prediction *predictions;
    Evaluation evaluation;
    Overlap overlap;
} TestSet;

typedef struct {
    TestSet *sets;
    size_t count;
    const Model *model; /* NULL for predictions */
    double threshold;
} Results;

void results_log_warnings(const Results *results);
void results_print(const Results *results);
json_t *results_json(const Results *results);

/* The CSV file with a row for each frame. The header is terminated, and so also a string. */
void per_image_header(Buffer *csv);
void per_image_rows(const Results *results, Buffer *csv);
