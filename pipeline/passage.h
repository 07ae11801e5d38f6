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
};

/* The options suit the model. The result starts zeroed, and is to be freed whatever the outcome. */
bool passage_run(Segmenter *segmenter, Bytes file, const SegmentOptions *options,
                 Segmentation *result, Error *error);
