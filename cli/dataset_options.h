/* The options of every command that takes data sets. */
#pragma once

#include "cli/options.h"
#include "datasets/dataset.h"

/* Rows for a table of options, which fill in a DatasetOptions. */
// clang-format off
#define DATASET_OPTIONS(options) \
    {"images", "DIR", "where the frames are, for an export that holds none", \
     .text = &(options).images}, \
    {"label", "NAME,...", "which of an export's labels are polyps", .text = &(options).labels}
// clang-format on
