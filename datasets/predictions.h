/* Maps that some tool has made of a data set's frames, and saved in a folder. */
#pragma once

#include "datasets/dataset.h"

/* The files for one sample. Either may be NULL, for every sample alike. */
typedef struct {
    const char *mask, *depth;
} Prediction;

/* The subfolder of `folder` that is named for the data set, or else `folder` itself. */
const char *predictions_folder(Dataset *dataset, const char *folder, Error *error);

/* One for each sample, owned by the data set. Files that belong to no sample are passed over. Fails
 * if any sample lacks its file or has several, after adding each of those to `problems`. */
const Prediction *predictions_find(Dataset *dataset, const char *folder, Problems *problems,
                                   Error *error);
