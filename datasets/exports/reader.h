/* Data sets that are exports of Label Studio, CVAT or COCO. */
#pragma once

#include "datasets/dataset.h"

/* The files in a folder, or in its annotations/, that look like exports, though they may be
 * damaged. No more than two; ends in NULL. */
const char **exports_in(const char *folder, Arena *arena);

/* For dataset_open(). `folder` is the one that the user named, or NULL if they named the file. */
bool export_open(Dataset *dataset, const char *path, const char *folder,
                 const DatasetOptions *options, Problems *problems, Error *error);
