/* A data set: frames, each with its mask, its depth map or both. It is a folder of pictures, or the
 * export of an annotation tool. Opening one reads no frame. */
#pragma once

#include "base/arena.h"
#include "datasets/problems.h"
#include "datasets/sample.h"

/* A zeroed DatasetOptions is the usual one. */
typedef struct {
    const char *images; /* the folder with the frames of an export that holds none */
    const char *labels; /* which of an export's are polyps, with commas between them */
    bool unlabelled;    /* frames alone will do */
} DatasetOptions;

typedef struct {
    const char *name;   /* the folder's own, as "CVC-300", or the stem of the export's file */
    const char *format; /* "folder", "label-studio", "cvat", "cvat-masks" or "coco" */
    Sample *samples;    /* by name, with numbers by value: "9" comes before "10" */
    size_t count;       /* at least 1 */
    bool has_masks;     /* for every sample, or else for none */
    bool has_depth;
    Warnings warnings; /* of what had to be left out or assumed */
    Arena arena;       /* owns all that the samples point to */
} Dataset;

/* Fails if any file is unpaired or ambiguous, after adding each of them to `problems`: show those
 * (problems_report), then the error. What was found is then still in `samples`, though some may
 * lack a mask. The caller frees the data set whatever the outcome. */
bool dataset_open(Dataset *dataset, const char *path, const DatasetOptions *options,
                  Problems *problems, Error *error);

void dataset_log_warnings(const Dataset *dataset);

size_t dataset_count_without_depth(const Dataset *dataset);
void dataset_free(Dataset *dataset);
