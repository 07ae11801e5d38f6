/* Which frames of a test set a model has already seen. */
#pragma once

#include <jansson.h>

#include "datasets/dataset.h"

typedef enum {
    FRAME_NEW,
    FRAME_NEAR_COPY,
    FRAME_SAME_FILE,
} Familiarity;

/* A zeroed Overlap is unknown: the model records no frames. */
typedef struct {
    Familiarity *frames; /* one for each sample */
    size_t count;
} Overlap;

/* `provenance` is one model's, or an array of several. A frame that cannot be read counts as new.
 */
Overlap overlap_find(const Dataset *dataset, const json_t *provenance, int threads);
void overlap_free(Overlap *overlap);

void overlap_warn(const Overlap *overlap, const char *dataset_name);

/* {"same", "near"}, or null if it is unknown. */
json_t *overlap_json(const Overlap *overlap);

/* "same", "near" or "no"; NULL if it is unknown. */
const char *overlap_name(const Overlap *overlap, size_t sample);
