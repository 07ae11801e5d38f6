/* A training run, from data sets to a weight file.
 *
 * A run is named by all that shapes its result: the architecture, the start, the recipe, the seed
 * and the contents of the data. Its checkpoint and its weight file both carry that name, so the
 * same request made again resumes or reports the run, and any other is refused. */
#pragma once

#include <stdatomic.h>

#include "datasets/dataset.h"
#include "imaging/mask_file.h"
#include "training/recipe.h"

typedef struct {
    const Architecture *architecture;
    Model *start;                   /* trained in place; NULL to start from random weights */
    Model *teacher, *depth_teacher; /* optional: see teaching.h */
    Recipe recipe;
    uint64_t seed;

    const Dataset *data;
    size_t data_count;
    const Dataset *validation; /* NULL to hold out the recipe's share of the data */
    Foreground foreground;
    size_t later_frames_without_depth; /* that the result is to be scored on: see prior.h */

    const char *out;
    Device device;
} TrainingRequest;

typedef struct {
    int step, steps; /* done, of all */
    int epoch, epochs;
    double loss, mask_loss, depth_loss; /* means over the epoch so far */
    double images_per_second;

    /* On validation, and NaN unless just measured. The second is for a model of depth alone. */
    double dice, delta1;
} TrainingStatus;

/* Every callback is required. They are called one at a time. */
typedef struct {
    void (*loading)(void *context, size_t done, size_t total);
    void (*starting)(void *context, const TrainingStatus *status); /* step > 0 if it resumes */
    void (*stepped)(void *context, const TrainingStatus *status);
    void (*epoch_ended)(void *context, const TrainingStatus *status);
    void *context;

    const atomic_bool *stop; /* once true, the run writes its checkpoint and returns */
} TrainingObserver;

typedef enum {
    TRAINING_FINISHED,
    TRAINING_ALREADY_FINISHED,
    TRAINING_STOPPED,
} TrainingEnd;

typedef struct {
    TrainingEnd end;
    Model *model;   /* what the weight file holds, for the caller to free; NULL if stopped */
    double seconds; /* spent on steps, over all sittings; 0 if the run was already finished */
} TrainingOutcome;

/* Bad files are added to `problems`: show those, then the error. */
bool training_run(const TrainingRequest *request, const TrainingObserver *observer,
                  TrainingOutcome *outcome, Problems *problems, Error *error);

/* About how many bytes of the host's memory the run would take. It reads and writes no file. */
bool training_estimate(const TrainingRequest *request, size_t *memory, Error *error);
