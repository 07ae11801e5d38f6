/* The steps of a run, with validation and checkpoints between them. */
#pragma once

#include "training/checkpoint.h"
#include "training/feeder.h"
#include "training/train.h"
#include "training/validation.h"

/* It owns only `best`. */
typedef struct {
    const Recipe *recipe;
    const Device *device;
    const TrainingObserver *observer;
    Model *model;
    Step *step;
    Feeder *feeder;
    const Validation *validation;
    const char *checkpoint_path;
    const json_t *run;
    Problems *problems;

    Tally tally;
    Model *best; /* the best average so far; NULL in a run without validation */
} Loop;

/* Goes on from the checkpoint, if there is one, until it is finished or the observer stops it.
 * Either way it leaves a checkpoint. Any failure leaves the last one as it was. */
bool loop_run(Loop *loop, Error *error);

int loop_total_steps(const Loop *loop);

/* After its last step, or once its patience is spent. */
bool loop_is_finished(const Loop *loop);
