/* One run of a study: trained as by `train`, then timed and scored. Models are compared in fp32,
 * since bf16 may cost one of them more than the others. */
#include "base/json.h"
#include "base/log.h"
#include "cli/compare.h"
#include "cli/timing.h"
#include "cli/train_observer.h"
#include "models/weight_file.h"
#include "training/study/run_record.h"

static const double TIMING_SECONDS = 0.25;

/* Shows training as `train` does, and keeps its curve. */
typedef struct {
    StudyRun *run;
    TrainingObserver shown;
    double from, to; /* the run's stretch of the study */
} Recorder;

static void pass_on_loading(void *context, size_t done, size_t total)
{
    const Recorder *recorder = context;
    recorder->shown.loading(recorder->shown.context, done, total);
}

static void pass_on_step(void *context, const TrainingStatus *status)
{
    const Recorder *recorder = context;
    recorder->shown.stepped(recorder->shown.context, status);
}

/* A gap in a curve is no reason to stop training. If the disk is full, the checkpoint says so. */
static void save_or_warn(const StudyRun *run)
{
    Error error;
    if (!run_record_save(run->record, run->record_path, &error))
        log_warning("%s", error.message);
}

static void record_start(void *context, const TrainingStatus *status)
{
    const Recorder *recorder = context;
    run_record_rewind(recorder->run->record, status->step / (status->steps / status->epochs));
    save_or_warn(recorder->run);
    Progress *progress = recorder->shown.context;
    recorder->shown.starting(progress, status);
    progress->from = recorder->from;
    progress->to = recorder->to;
}

static void record_epoch(void *context, const TrainingStatus *status)
{
    const Recorder *recorder = context;
    run_record_add_epoch(recorder->run->record, status);
    save_or_warn(recorder->run);
    recorder->shown.epoch_ended(recorder->shown.context, status);
}

static bool train(const Study *study, StudyRun *run, TrainingOutcome *outcome, Problems *problems,
                  Error *error)
{
    TrainingRequest request = {.seed = run->seed, .out = run->model_path};
    Progress progress = {0};
    double place = (double)(run - study->runs), runs = (double)study_size(study);
    Recorder recorder = {run, train_observer(&progress), place / runs, (place + 1) / runs};
    TrainingObserver observer = {pass_on_loading, record_start, pass_on_step,
                                 record_epoch,    &recorder,    recorder.shown.stop};
    bool ok = arm_request(study, run->arm, &request, error) &&
              training_run(&request, &observer, outcome, problems, error);
    progress_clear(&progress);
    request_release(&request);
    return ok;
}

static Device exact_device(const Study *study)
{
    Device device = study->device;
    device.precision = PRECISION_FP32;
    device.any_card = false; /* other shards may have the other cards */
    return device;
}

static bool time_model(const Study *study, const Model *model, json_t *record, Error *error)
{
    if (json_object_get(record, "timing"))
        return true;
    Device device = exact_device(study);
    Timing timing = time_inference(model, &device, 1, TIMING_SECONDS);
    if (!device_check(&device, error))
        return false;
    json_t *where =
        device_is_card(&device)
            ? json_sprintf("%s, %s", device_name(&device), device_kernels(&device))
            : json_sprintf("%s, %s, %d thread%s", device_name(&device), device_kernels(&device),
                           device.threads, device.threads == 1 ? "" : "s");
    size_t memory = timing.memory + model_parameters(model) * sizeof(float);
    json_object_set_new(record, "timing",
                        json_pack("{sf sI so}", "latency_ms", timing.median * 1e3, "memory_bytes",
                                  (json_int_t)memory, "device", where));
    return true;
}

static bool score_frames(const Study *study, const Model *model, const Sample *samples,
                         size_t count, bool keep_masks, Evaluation *evaluation, Problems *problems,
                         Error *error)
{
    Device device = exact_device(study);
    EvaluationOptions options = {.segmenter = segmenter_for_list(model, &device, count, error),
                                 .segment = SEGMENT_DEFAULTS,
                                 .masks_only = true,
                                 .keep_masks = keep_masks};
    options.segment.foreground = study->foreground;
    bool ok =
        options.segmenter && evaluation_run(samples, count, &options, evaluation, problems, error);
    segmenter_free(options.segmenter);
    return ok;
}

static bool has_scores(const Study *study, const StudyRun *run, size_t test)
{
    Evaluation evaluation;
    bool found = run_record_get_scores(run->record, study->test_hashes[test],
                                       study->tests[test].dataset.count, &evaluation);
    evaluation_free(&evaluation);
    return found;
}

static bool score_tests(const Study *study, StudyRun *run, const Model *model, Problems *problems,
                        Error *error)
{
    bool ok = true;
    for (size_t i = 0; ok && i < study->test_count; i++) {
        if (has_scores(study, run, i))
            continue;
        const Dataset *test = &study->tests[i].dataset;
        Evaluation evaluation = {0};
        ok = score_frames(study, model, test->samples, test->count, false, &evaluation, problems,
                          error);
        if (ok) {
            run_record_set_scores(run->record, study->test_hashes[i], &evaluation);
            log_info("%s: Dice %.4f", test->name, evaluation.means[METRIC_DICE].value);
        }
        evaluation_free(&evaluation);
    }
    return ok;
}

bool run_is_finished(const Study *study, const StudyRun *run)
{
    for (size_t i = 0; i < study->test_count; i++)
        if (!has_scores(study, run, i))
            return false;
    return true;
}

bool run_finish(Study *study, StudyRun *run, Problems *problems, Error *error)
{
    TrainingOutcome outcome = {0};
    if (!train(study, run, &outcome, problems, error))
        return false;
    if (outcome.end == TRAINING_STOPPED)
        return true;
    if (outcome.end == TRAINING_FINISHED)
        json_object_set_new(run->record, "seconds", json_real(outcome.seconds));
    run_record_set_model(run->record, outcome.model);

    bool ok = run_record_save(run->record, run->record_path, error) &&
              time_model(study, outcome.model, run->record, error) &&
              score_tests(study, run, outcome.model, problems, error) &&
              run_record_save(run->record, run->record_path, error);
    model_free(outcome.model);
    return ok;
}

bool run_redraw(const Study *study, const StudyRun *run, const Sample *samples, size_t count,
                Evaluation *evaluation, Problems *problems, Error *error)
{
    Model *model = weight_file_load(run->model_path, error);
    if (!model)
        return failure_within(error, "--worst needs the first seed's models");
    bool ok =
        (g_strcmp0(text_of(run->record, "version"), model->version) == 0 ||
         failure(error, ERROR_CONFLICT, "%s is not the model that was scored", run->model_path)) &&
        score_frames(study, model, samples, count, true, evaluation, problems, error);
    model_free(model);
    return ok;
}
