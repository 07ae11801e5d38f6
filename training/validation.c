#include "training/validation.h"

#include <math.h>

#include "base/numbers.h"
#include "training/evaluation.h"
#include "training/split.h"
#include "training/study/statistics.h"

static Metric metric_of(const Validation *validation)
{
    return validation->of_depth ? METRIC_DELTA1 : METRIC_DICE;
}

const char *validation_metric(const Validation *validation)
{
    return metric_names[metric_of(validation)];
}

void validation_add(Validation *validation, const Sample *sample)
{
    APPEND(validation->samples, validation->count) = *sample;
}

void validation_add_some(Validation *validation, const Corpus *corpus, size_t most)
{
    bool *eligible = xcalloc(corpus->count, sizeof *eligible);
    size_t total =
        split_find_eligible(corpus->examples, corpus->count, validation->of_depth, eligible);
    size_t wanted = min_size(most, total), seen = 0, added = 0;
    for (size_t i = 0; i < corpus->count; i++) {
        if (eligible[i] && ++seen * wanted >= (added + 1) * total) {
            validation_add(validation, corpus->examples[i].sample);
            added++;
        }
    }
    free(eligible);
}

bool validation_score_each(const Validation *validation, const Model *model, const Device *device,
                           Precision precision, double *scores, Problems *problems, Error *error)
{
    Device at_precision = *device;
    at_precision.precision = precision;
    at_precision.any_card = false; /* a run keeps to its own */
    /* A model that bf16 does not suit fails the card's comparison, and must still be scored. */
    at_precision.automatic |= precision == PRECISION_BF16;
    if (precision == PRECISION_INT8 && device_is_card(device) &&
        !device_open(&at_precision, "cpu", precision, device->threads, error))
        return false;
    EvaluationOptions options = {
        .segmenter = segmenter_for_list(model, &at_precision, validation->count, error),
        .segment = SEGMENT_DEFAULTS,
        .masks_only = !validation->of_depth,
    };
    if (!options.segmenter)
        return false;
    options.segment.foreground = validation->foreground;

    Evaluation evaluation;
    bool ok = evaluation_run(validation->samples, validation->count, &options, &evaluation,
                             problems, error);
    /* The CPU may have stood in for a failed card, but then the model is not to be trusted. */
    ok = device_check(device, error) && ok;
    for (size_t i = 0; ok && i < evaluation.count; i++)
        scores[i] = evaluation.samples[i].metrics[metric_of(validation)];
    evaluation_free(&evaluation);
    segmenter_free(options.segmenter);
    return ok;
}

bool validation_score(const Validation *validation, const Model *model, const Device *device,
                      Precision precision, double *score, Problems *problems, Error *error)
{
    double *each = xcalloc(validation->count, sizeof *each);
    bool ok = validation_score_each(validation, model, device, precision, each, problems, error);
    size_t known = 0; /* a depth map may be unknown throughout */
    for (size_t i = 0; i < validation->count; i++) {
        if (!isnan(each[i]))
            each[known++] = each[i];
    }
    if (ok)
        *score = known > 0 ? moments_of(each, known).mean : 0;
    free(each);
    return ok;
}
