/* The options that `train` and `compare` share, and the request that they make. */
#pragma once

#include "cli/dataset_options.h"
#include "training/train.h"

typedef struct {
    const char *recipe, *from, *teacher, *depth_model, *foreground;
    Words data, val;
    DatasetOptions reading;
    int epochs; /* 0 for the recipe's */
} TrainOptions;

#define TRAIN_DEFAULTS ((TrainOptions){.foreground = "auto"})

/* Rows for a table of options. An arm of a study can set those that are text for itself. */
// clang-format off
#define TRAIN_OPTIONS(options) \
    {"data", "DATASET...", "what to train on", .words = &(options).data, .required = true}, \
    {"recipe", "FILE|NAME", "a recipe, or the name of a shipped one", .text = &(options).recipe}, \
    {"from", "MODEL", "the model to start from, by name or path", .text = &(options).from}, \
    {"teacher", "MODEL", "a model to distil: it labels the frames", .text = &(options).teacher}, \
    {"depth-model", "MODEL", "a model that gives depth to frames that have none", \
     .text = &(options).depth_model}, \
    {"val", "DATASET", "what to validate on, in place of a share of the data", \
     .words = &(options).val, .one_word = true}, \
    {"epochs", "N", "in place of the recipe's", \
     .integer = &(options).epochs, .min = 1, .max = RECIPE_MAX_EPOCHS}, \
    {"foreground", "VALUE|COLOUR", "which pixels of the masks are polyp", \
     .text = &(options).foreground}, \
    DATASET_OPTIONS((options).reading)
// clang-format on

void train_options_free(TrainOptions *options);

bool training_device_open(const SharedOptions *shared, Device *device, Error *error);

/* Sets the architecture, the models, the recipe and the foreground. `arch` may be NULL if there is
 * a model to start from. Release the request whatever the outcome. */
bool request_prepare(TrainingRequest *request, const char *arch, const TrainOptions *options,
                     Error *error);
void request_release(TrainingRequest *request);

typedef struct {
    Dataset *sets;
    size_t count;
    Dataset *validation; /* NULL without --val */
} TrainingData;

/* Opens every data set, so that one attempt lists every unpaired file. The caller frees the data
 * whatever the outcome. */
bool training_data_open(TrainingData *data, const TrainOptions *options, Problems *problems,
                        Error *error);
void training_data_free(TrainingData *data);

void request_set_data(TrainingRequest *request, const TrainingData *data);
