/* Scores over a list of samples, for `evaluate` and for the trainer's validation.
 *
 * Each frame is scored by itself, at its mask's own size, and a mean is the plain average of those
 * scores. A sample that cannot be scored fails the whole evaluation: a mean of the rest would look
 * like a result and be none. */
#pragma once

#include "datasets/predictions.h"
#include "imaging/map_file.h"
#include "training/true_prompt.h"

typedef enum {
    METRIC_DICE,
    METRIC_IOU,
    METRIC_SENSITIVITY,
    METRIC_SPECIFICITY,
    METRIC_PRECISION,
    METRIC_HD95,
    METRIC_DELTA1,
    METRIC_DELTA2,
    METRIC_DELTA3,
    METRIC_ABS_REL,
    METRIC_RMSE,
    METRIC_LOG10,
    METRIC_COUNT,
    FIRST_DEPTH_METRIC = METRIC_DELTA1,
} Metric;

extern const char *const metric_names[METRIC_COUNT];

typedef struct {
    Segmenter *segmenter;          /* NULL to score `predictions` instead */
    const Prediction *predictions; /* one for each sample */
    SegmentOptions segment;        /* start from SEGMENT_DEFAULTS */
    TruePrompt prompt;             /* needs a segmenter for prompts */
    int threads;                   /* for predictions; a segmenter has its own */
    bool masks_only;               /* a model's depth is not scored */
    bool keep_masks;               /* to draw them */

    /* Optional. Called after each sample, by one thread at a time. */
    void (*on_progress)(void *context, size_t done);
    void *context;
} EvaluationOptions;

typedef struct {
    bool has_mask, has_depth;       /* which of the two were scored */
    double metrics[METRIC_COUNT];   /* NaN for 0/0, and for what was not scored */
    Scores pixels;                  /* the counts behind the mask's metrics */
    char *rule;                     /* how the true mask was read: "values above 127" */
    char *warnings;                 /* joined by "; ", or NULL */
    PredictionKind prediction_kind; /* of a mask that came from a file */
    Mask predicted, truth;          /* only with `keep_masks` */
} SampleScores;

typedef struct {
    double value; /* NaN if no sample has one */
    size_t nulls; /* samples that were scored but left out, for a 0/0 */
} Mean;

typedef struct {
    SampleScores *samples; /* in the order given */
    size_t count;
    size_t masks, depths; /* how many samples had each scored */
    Mean means[METRIC_COUNT];
} Evaluation;

/* Scores the mask of each sample that has one, and likewise its depth if the model or the
 * predictions give any. The samples may come from several data sets. Fails if any sample does,
 * after adding each of those to `problems`. The caller frees the result whatever the outcome. */
bool evaluation_run(const Sample *samples, size_t count, const EvaluationOptions *options,
                    Evaluation *evaluation, Problems *problems, Error *error);

/* Sets the counts and means, for samples whose scores were kept from an earlier time. */
void evaluation_summarize(Evaluation *evaluation);

void evaluation_free(Evaluation *evaluation);
