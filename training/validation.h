/* The frames that a run scores its models on, and the scoring: the pipeline on the files
 * themselves, exactly as `evaluate` does it. */
#pragma once

#include "models/model.h"
#include "training/corpus.h"

/* Zeroed apart from its settings, it is empty and ready. The owner frees `samples`. */
typedef struct {
    Sample *samples;
    size_t count;
    Foreground foreground;
    bool of_depth; /* for a model of depth alone: the score is then delta1, and not Dice */
} Validation;

const char *validation_metric(const Validation *validation);

/* The sample must have what is scored, and its strings must outlive the validation. */
void validation_add(Validation *validation, const Sample *sample);

/* Adds up to `most` of the corpus's frames with masks, evenly spread; of those without depth, if
 * there are any. */
void validation_add_some(Validation *validation, const Corpus *corpus, size_t most);

/* Each frame's score, on the device but at the given precision; for int8, on the CPU. */
bool validation_score_each(const Validation *validation, const Model *model, const Device *device,
                           Precision precision, double *scores, Problems *problems, Error *error);

/* Their mean, or 0 if no frame has a score. */
bool validation_score(const Validation *validation, const Model *model, const Device *device,
                      Precision precision, double *score, Problems *problems, Error *error);
