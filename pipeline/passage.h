/* One frame's passage through a segmenter's parts. Only segmenter.c needs this. */
#pragma once

#include "pipeline/network.h"
#include "pipeline/runner.h"
#include "pipeline/segmenter.h"
#include "pipeline/sight.h"

struct Segmenter {
    const Model *model;
    Runner *runner;
    Network *prompter;  /* NULL if no frame will be prompted */
    SightCache *sights; /* NULL if none will be twice */

    /* For frames that bring their own depth to a model that has a depth model: the same weights
     * without that, and their segmenter. NULL if no frame will. */
    Model unpaired_model;
    Segmenter *unpaired;
};

/* The options suit the model. The result starts zeroed, and is to be freed whatever the outcome. */
bool passage_run(Segmenter *segmenter, Bytes file, const SegmentOptions *options,
                 Segmentation *result, Error *error);
