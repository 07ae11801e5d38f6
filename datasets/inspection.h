/* Reads every file of a data set as training would, and keeps only the counts. */
#pragma once

#include <stdatomic.h>

#include "datasets/dataset.h"

typedef struct {
    size_t max_pixels;
    int threads;
    const atomic_bool *stop;
} InspectionOptions;

/* Of the samples whose files are all good. */
typedef struct {
    size_t frames, pairs, polyp_free, depth_maps;
    Problems warnings; /* about masks that could be read */
} Inspection;

/* Adds each bad file to `problems`, and fails only if it is stopped. The data set may be one that
 * failed to open. The caller frees the warnings whatever the outcome. */
bool dataset_inspect(const Dataset *dataset, InspectionOptions options, Inspection *inspection,
                     Problems *problems, Error *error);
