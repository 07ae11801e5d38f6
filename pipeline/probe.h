/* Whether a device gives a model's right answers. It needs no data: the frames are drawn, and the
 * right answers come from a device that is trusted. */
#pragma once

#include "models/model.h"
#include "pipeline/answer.h"

enum {
    PROBE_FRAMES = 2 /* they alternate in a batch, so that mixing up its places shows */
};

typedef struct {
    int count;
    Image frames[PROBE_FRAMES];
    Map priors[PROBE_FRAMES]; /* zeroed unless the model needs them */
    Answer answers[PROBE_FRAMES];
} Probe;

/* For batches of up to that size. */
Probe probe_create(const Model *model, const Device *trusted, int largest_batch);
void probe_free(Probe *probe);

typedef struct {
    double deviation; /* at the worst pixel, as a share of the values' size */
    double tolerance; /* of that, in the precision that ran */
} Agreement;

/* Runs the workspace. Fails if the device does, or if an answer is further off than rounding can
 * explain. The plan is the model's, compiled for the device. */
bool probe_check(const Probe *probe, const Model *model, const Device *device, const Plan *plan,
                 Workspace *workspace, Agreement *agreement, Error *error);
