/* A data set: frames, each with its mask, its depth map or both. Opening one reads no pixels. */
#pragma once

#include "base/arena.h"
#include "datasets/problems.h"

typedef struct {
    const char *name; /* the frame's path below the images folder, without its extension */
    const char *image;
    const char *mask;  /* NULL if the data set has no masks */
    const char *depth; /* NULL if it has no depth maps */
} Sample;

typedef struct {
    const char *name; /* the folder's own: "CVC-300" */
    Sample *samples;  /* by name, with numbers by value: "9" comes before "10" */
    size_t count;     /* at least 1 */
    bool has_masks;   /* for every sample, or else for none */
    bool has_depth;
    Arena arena; /* owns the strings */
} Dataset;

/* Fails if any file is unpaired or ambiguous, after adding each of them to `problems`: show those
 * (problems_report), then the error. The caller frees the data set whatever the outcome. */
bool dataset_open(Dataset *dataset, const char *path, Problems *problems, Error *error);

void dataset_free(Dataset *dataset);
