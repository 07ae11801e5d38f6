/* A data set that is being scored. */
#pragma once

#include "training/evaluation.h"
#include "training/study/overlap.h"

typedef struct {
    Dataset dataset;
    const char *predictions_folder; /* these two are NULL when a model is scored */
    const Prediction *predictions;
    Evaluation evaluation; /* the latest */
    Overlap overlap;
} TestSet;

/* `kvasir/test` and `clinic/test` could not be told apart in a table, so they go by their paths. */
void test_sets_name_apart(TestSet *sets, size_t count, const char *const *paths);

/* Finds which of their frames a model has seen, and warns of them.
 * `provenance` is as for overlap_find(). */
void test_sets_find_overlap(TestSet *sets, size_t count, const json_t *provenance, int threads);

/* Frees the array too. */
void test_sets_free(TestSet *sets, size_t count);
