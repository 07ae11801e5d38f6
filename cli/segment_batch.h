/* Working through a list of frames: one to a core. A lone frame gets one core too, since a
 * plan for all of them takes longer to prepare than it saves. */
#pragma once

#include "cli/segment_output.h"
#include "cli/segment_plan.h"

typedef struct {
    bool skipped;  /* an earlier run had finished it */
    char *failure; /* names the file; NULL if all went well */
    Findings findings;
} Outcome;

typedef struct {
    const Worklist *list;
    const Model *model;
    const Device *device;
    SegmentOptions options;
    bool overwrite; /* what is finished, and what is not ours */
} Batch;

/* Fills in an outcome for each frame, and logs failures and warnings as they come. It fails only if
 * it cannot start, or if a card fails. */
bool batch_run(const Batch *batch, Outcome *outcomes, Error *error);
