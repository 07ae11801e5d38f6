#include "training/evaluation.h"

#include <math.h>
#include <pthread.h>

#include "base/file.h"
#include "base/threads.h"
#include "datasets/files.h"
#include "imaging/edge.h"
#include "imaging/regions.h"
#include "training/evaluation_depth.h"

const char *const metric_names[METRIC_COUNT] = {
    "dice",   "iou",    "sensitivity", "specificity", "precision", "hd95",
    "delta1", "delta2", "delta3",      "abs_rel",     "rmse",      "log10",
};

static void keep_warning(SampleScores *scores, const char *warning)
{
    char *earlier = scores->warnings;
    scores->warnings = earlier ? xasprintf("%s; %s", earlier, warning) : xstrdup(warning);
    free(earlier);
}

static void keep_mask_scores(SampleScores *scores, const Scores *pixels, const char *rule,
                             const Warnings *warnings)
{
    scores->has_mask = true;
    scores->pixels = *pixels;
    scores->rule = xstrdup(rule);
    scores->metrics[METRIC_DICE] = pixels->dice;
    scores->metrics[METRIC_IOU] = pixels->iou;
    scores->metrics[METRIC_SENSITIVITY] = pixels->sensitivity;
    scores->metrics[METRIC_SPECIFICITY] = pixels->specificity;
    scores->metrics[METRIC_PRECISION] = pixels->precision;
    for (int i = 0; i < warnings->count; i++)
        keep_warning(scores, warnings->messages[i]);
}

static bool check_same_size(const char *source, Size size, const char *truth, Size truth_size,
                            Error *error)
{
    if (size_equal(size, truth_size))
        return true;
    return failure(error, ERROR_INVALID, "%s is %dx%d, but %s is %dx%d", source, size.width,
                   size.height, truth, truth_size.width, truth_size.height);
}

static bool load_depth(const char *path, const SegmentOptions *options, Map *depth, Error *error)
{
    Buffer file = {0};
    bool ok = file_read(path, MAX_PICTURE_BYTES, &file, error) &&
              (depth_read(buffer_bytes(&file), options->max_pixels, depth, error) ||
               failure_within(error, "%s", path));
    buffer_free(&file);
    return ok;
}

static bool load_truth(const Sample *sample, Size size, const SegmentOptions *options, Mask *mask,
                       MaskNotes *notes, Error *error)
{
    Buffer file = {0};
    TruthOptions reading = {options->max_pixels, options->foreground, size};
    bool ok = sample_read_mask(sample, reading, &file, mask, notes, error);
    buffer_free(&file);
    return ok;
}

static bool load_prediction(const char *path, PredictionOptions options, Mask *mask,
                            PredictionKind *kind, Error *error)
{
    Buffer file = {0};
    bool ok = file_read(path, MAX_PICTURE_BYTES, &file, error) &&
              (prediction_read(buffer_bytes(&file), options, mask, kind, error) ||
               failure_within(error, "%s", path));
    buffer_free(&file);
    return ok;
}

/* `source` is the file that the prediction was read from, or made of. */
static bool score_mask(const Mask *predicted, const char *source, const Sample *sample,
                       const SegmentOptions *options, SampleScores *scores, Error *error)
{
    MaskNotes notes = {0};
    Scores pixels;
    bool ok = load_truth(sample, predicted->size, options, &scores->truth, &notes, error) &&
              check_same_size(source, predicted->size, sample->mask, scores->truth.size, error) &&
              mask_score(predicted, &scores->truth, &pixels, error);
    if (ok) {
        keep_mask_scores(scores, &pixels, notes.rule, &notes.warnings);
        scores->metrics[METRIC_HD95] = mask_hausdorff95(predicted, &scores->truth);
        scores->predicted = mask_copy(predicted);
    }
    return ok;
}

static bool score_depth(const Map *predicted, const char *source, const Sample *sample,
                        const SegmentOptions *options, SampleScores *scores, Error *error)
{
    Map truth = {0};
    bool ok = load_depth(sample->depth, options, &truth, error) &&
              check_same_size(source, predicted->size, sample->depth, truth.size, error);
    if (ok && depth_score(predicted, &truth, scores->metrics) < 0)
        keep_warning(scores, "the predicted depth has near and far reversed; the fit undid that");
    scores->has_depth = ok;
    map_free(&truth);
    return ok;
}

static bool score_result(const Segmentation *result, const Sample *sample,
                         const SegmentOptions *options, SampleScores *scores, Error *error)
{
    for (int i = 0; i < result->warnings.count; i++)
        keep_warning(scores, result->warnings.messages[i]);
    if (sample->mask && !(options->wanted & WITHOUT_MASK) &&
        !score_mask(&result->mask, sample->image, sample, options, scores, error))
        return false;
    if (!sample->depth || !result->depth)
        return true;

    Map depth = map_create(result->size);
    for (size_t i = 0; i < size_pixels(depth.size); i++)
        depth.values[i] = result->depth[i];
    bool ok = score_depth(&depth, sample->image, sample, options, scores, error);
    map_free(&depth);
    return ok;
}

static bool score_model(const EvaluationOptions *evaluation, const Sample *sample,
                        SampleScores *scores, Error *error)
{
    Segmenter *segmenter = evaluation->segmenter;
    SegmentOptions options = evaluation->segment;
    bool scores_depth = sample->depth && !evaluation->masks_only && segmenter_has_depth(segmenter);
    options.wanted = scores_depth ? WANT_DEPTH : 0;
    if (!segmenter_has_masks(segmenter))
        options.wanted = WANT_DEPTH_ALONE;
    Buffer file = {0}, prior = {0};
    Segmentation result = {0};
    bool ok = !sample->depth || !segmenter_needs_depth(segmenter) ||
              file_read(sample->depth, MAX_PICTURE_BYTES, &prior, error);
    options.depth = buffer_bytes(&prior);
    ok = ok && file_read(sample->image, MAX_PICTURE_BYTES, &file, error) &&
         true_prompt_give(evaluation->prompt, sample, buffer_bytes(&file), &options, error) &&
         (segmenter_run(segmenter, buffer_bytes(&file), &options, &result, error) ||
          failure_within(error, "%s", sample->image)) &&
         score_result(&result, sample, &options, scores, error);
    segmentation_free(&result);
    buffer_free(&prior);
    buffer_free(&file);
    return ok;
}

static void drop_small_regions(Mask *mask, size_t min_area)
{
    uint32_t *labels = xcalloc(mask->count, sizeof *labels);
    size_t *areas = xcalloc(mask_label_regions(mask, labels), sizeof *areas);
    for (size_t i = 0; i < mask->count; i++)
        areas[labels[i]] += mask->runs[i].end - mask->runs[i].start;

    size_t kept = 0;
    for (size_t i = 0; i < mask->count; i++) {
        if (areas[labels[i]] >= min_area)
            mask->runs[kept++] = mask->runs[i];
    }
    mask->count = kept;
    free(areas);
    free(labels);
}

static bool score_files(const Prediction *prediction, const Sample *sample,
                        const SegmentOptions *options, bool graded, SampleScores *scores,
                        Error *error)
{
    PredictionOptions reading = {options->max_pixels, options->threshold, graded};
    Mask mask = {0};
    Map depth = {0};
    bool ok = true;
    if (sample->mask && prediction->mask) {
        ok = load_prediction(prediction->mask, reading, &mask, &scores->prediction_kind, error);
        if (ok && options->min_area > 1)
            drop_small_regions(&mask, options->min_area);
        ok = ok && score_mask(&mask, prediction->mask, sample, options, scores, error);
    }
    if (ok && sample->depth && prediction->depth) {
        ok = load_depth(prediction->depth, options, &depth, error) &&
             score_depth(&depth, prediction->depth, sample, options, scores, error);
    }
    mask_free(&mask);
    map_free(&depth);
    return ok;
}

typedef struct {
    const Sample *samples;
    const EvaluationOptions *options;
    SampleScores *scores;
    char **failures; /* by sample, so that they are listed in order */
    pthread_mutex_t lock;
    size_t done;
} Scoring;

static void drop_masks(SampleScores *scores)
{
    mask_free(&scores->predicted);
    mask_free(&scores->truth);
}

static void scores_free(SampleScores *scores)
{
    drop_masks(scores);
    free(scores->rule);
    free(scores->warnings);
    *scores = (SampleScores){0};
}

static void score_sample(Scoring *scoring, size_t index, bool graded)
{
    const EvaluationOptions *options = scoring->options;
    const Sample *sample = &scoring->samples[index];
    SampleScores *scores = &scoring->scores[index];
    for (Metric metric = 0; metric < METRIC_COUNT; metric++)
        scores->metrics[metric] = NAN;

    Error error;
    bool ok = options->segmenter ? score_model(options, sample, scores, &error)
                                 : score_files(&options->predictions[index], sample,
                                               &options->segment, graded, scores, &error);
    if (!ok)
        scoring->failures[index] = xstrdup(error.message);
    if (!options->keep_masks)
        drop_masks(scores);
}

static void score_and_count(void *context, size_t index, int thread)
{
    (void)thread;
    Scoring *scoring = context;
    const EvaluationOptions *options = scoring->options;
    score_sample(scoring, index, false);
    if (options->on_progress) {
        pthread_mutex_lock(&scoring->lock);
        options->on_progress(options->context, ++scoring->done);
        pthread_mutex_unlock(&scoring->lock);
    }
}

/* A map of only 0 and 1 looks like a finished mask. Among maps of probabilities it is one of those,
 * from a frame in which the tool saw next to nothing. */
static void rescore_faint_map(void *context, size_t index, int thread)
{
    (void)thread;
    Scoring *scoring = context;
    SampleScores *scores = &scoring->scores[index];
    if (scoring->failures[index] || scores->prediction_kind != PREDICTION_ZERO_ONE)
        return;
    scores_free(scores);
    score_sample(scoring, index, true);
    keep_warning(scores, "the prediction holds only 0 and 1, and was read as faint probabilities, "
                         "since others are graded");
}

static bool has_graded_prediction(const Evaluation *evaluation)
{
    for (size_t i = 0; i < evaluation->count; i++) {
        if (evaluation->samples[i].prediction_kind == PREDICTION_GRADED)
            return true;
    }
    return false;
}

static Mean mean_of(const Evaluation *evaluation, Metric metric)
{
    double sum = 0;
    size_t count = 0;
    for (size_t i = 0; i < evaluation->count; i++) {
        double value = evaluation->samples[i].metrics[metric];
        if (!isnan(value)) {
            sum += value;
            count++;
        }
    }
    size_t scored = metric < FIRST_DEPTH_METRIC ? evaluation->masks : evaluation->depths;
    return (Mean){count ? sum / (double)count : NAN, scored - count};
}

void evaluation_summarize(Evaluation *evaluation)
{
    for (size_t i = 0; i < evaluation->count; i++) {
        evaluation->masks += evaluation->samples[i].has_mask;
        evaluation->depths += evaluation->samples[i].has_depth;
    }
    for (Metric metric = 0; metric < METRIC_COUNT; metric++)
        evaluation->means[metric] = mean_of(evaluation, metric);
}

bool evaluation_run(const Sample *samples, size_t count, const EvaluationOptions *options,
                    Evaluation *evaluation, Problems *problems, Error *error)
{
    *evaluation = (Evaluation){xcalloc(count, sizeof(SampleScores)), count};
    Scoring scoring = {samples, options, evaluation->samples, xcalloc(count, sizeof(char *)),
                       PTHREAD_MUTEX_INITIALIZER};
    const Segmenter *segmenter = options->segmenter;
    parallel_for(segmenter ? segmenter_callers(segmenter) : options->threads, count,
                 score_and_count, &scoring);
    if (has_graded_prediction(evaluation))
        parallel_for(options->threads, count, rescore_faint_map, &scoring);

    bool healthy = !segmenter || segmenter_check(segmenter, error);
    size_t failed = 0;
    for (size_t i = 0; i < count; i++) {
        if (scoring.failures[i]) {
            if (healthy) /* otherwise the frames are not to blame */
                problems_add(problems, "%s", scoring.failures[i]);
            free(scoring.failures[i]);
            failed++;
        }
    }
    free(scoring.failures);
    if (!healthy)
        return false;
    if (failed > 0)
        return failure(error, ERROR_INVALID, "%zu of %zu frames could not be scored", failed,
                       count);

    evaluation_summarize(evaluation);
    return true;
}

void evaluation_free(Evaluation *evaluation)
{
    for (size_t i = 0; i < evaluation->count; i++)
        scores_free(&evaluation->samples[i]);
    free(evaluation->samples);
    *evaluation = (Evaluation){0};
}
