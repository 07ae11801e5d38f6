/* `polypd evaluate`: scores a model, or another tool's maps, on data sets.
 *
 * Every data set is opened and paired before the first frame is read, and figures are given only if
 * every frame of every set could be scored. */
#include <glib.h>
#include <string.h>

#include "base/log.h"
#include "cli/commands.h"
#include "cli/dataset_options.h"
#include "cli/evaluate_report.h"
#include "cli/progress.h"
#include "cli/result_file.h"
#include "cli/segment_options.h"
#include "models/catalog.h"

typedef struct {
    Words datasets;
    const char *predictions, *per_image, *report, *foreground;
    int worst, prompt;
    bool overwrite;
    DatasetOptions reading;
    FrameArguments frame;
    SharedOptions shared;
} Arguments;

/* Logs what went wrong with one data set, so that the others can still have their say. */
static bool report_failure(Problems *problems, const Error *error)
{
    problems_report(problems);
    log_error("%s", error->message);
    return false;
}

/* Data sets often number their frames alike, so one folder would pass for the maps of both. */
static bool check_own_folder(const Results *results, const TestSet *set, Error *error)
{
    for (const TestSet *other = results->sets; other < set; other++) {
        if (other->predictions && strcmp(other->predictions_folder, set->predictions_folder) == 0) {
            return failure(error, ERROR_INVALID,
                           "%s cannot hold the predictions for both %s and %s: each data set needs "
                           "a subfolder with its name",
                           set->predictions_folder, other->dataset.name, set->dataset.name);
        }
    }
    return true;
}

static bool find_predictions(const Results *results, TestSet *set, const char *folder,
                             Problems *problems, Error *error)
{
    set->predictions_folder = predictions_folder(&set->dataset, folder, error);
    if (!set->predictions_folder || !check_own_folder(results, set, error))
        return false;
    set->predictions = predictions_find(&set->dataset, set->predictions_folder, problems, error);
    return set->predictions;
}

static bool open_sets(const Arguments *arguments, Results *results)
{
    bool ok = true;
    for (size_t i = 0; i < results->count; i++) {
        TestSet *set = &results->sets[i];
        Problems problems = {0};
        Error error;
        if (!dataset_open(&set->dataset, arguments->datasets.items[i], &arguments->reading,
                          &problems, &error) ||
            (arguments->predictions &&
             !find_predictions(results, set, arguments->predictions, &problems, &error)))
            ok = report_failure(&problems, &error);
        dataset_log_warnings(&set->dataset);
    }
    return ok;
}

static void show_progress(void *progress, size_t done)
{
    progress_update(progress, done, NULL);
}

static bool score_set(const Results *results, size_t index, EvaluationOptions options)
{
    TestSet *set = &results->sets[index];
    const Dataset *dataset = &set->dataset;
    Progress progress = progress_start("scoring", 0, dataset->count);
    progress.from = (double)index / (double)results->count;
    progress.to = (double)(index + 1) / (double)results->count;
    options.predictions = set->predictions;
    options.on_progress = show_progress;
    options.context = &progress;

    Problems problems = {0};
    Error error;
    bool ok = evaluation_run(dataset->samples, dataset->count, &options, &set->evaluation,
                             &problems, &error) ||
              failure_within(&error, "%s", dataset->name);
    progress_clear(&progress);
    return ok || report_failure(&problems, &error);
}

static bool check_scorable(const Results *results, const Segmenter *segmenter, Error *error)
{
    for (size_t i = 0; i < results->count; i++) {
        const Dataset *dataset = &results->sets[i].dataset;
        if (!dataset->has_masks && !segmenter_has_depth(segmenter)) {
            return failure(error, ERROR_INVALID, "%s has only depth maps, and %s gives no depth",
                           dataset->name, results->model->name);
        }
        if (!dataset->has_depth && segmenter_needs_depth(segmenter)) {
            return failure(error, ERROR_INVALID,
                           "%s has no depth maps, and %s needs them as its prior", dataset->name,
                           results->model->name);
        }
        if (!dataset->has_depth && !segmenter_has_masks(segmenter)) {
            return failure(error, ERROR_INVALID, "%s has no depth maps, and %s gives depth alone",
                           dataset->name, results->model->name);
        }
    }
    return true;
}

static bool save_rows(const Results *results, const char *path, Buffer *csv, Error *error)
{
    per_image_rows(results, csv);
    return result_file_save(path, csv, error);
}

static bool save_page(const Results *results, const Arguments *arguments, Error *error)
{
    Buffer page = {0};
    bool ok = results_page(results, arguments->worst, &page, error) &&
              result_file_save(arguments->report, &page, error);
    buffer_free(&page);
    return ok;
}

static int score_and_report(const Arguments *arguments, const EvaluationOptions *options,
                            Results *results, Buffer *csv)
{
    if (only_checking()) /* the weights, and their packed copy */
        return report_checked(results->model ? 2 * state_bytes(&results->model->state) : 0);
    bool ok = true;
    for (size_t i = 0; i < results->count; i++)
        ok &= score_set(results, i, *options);
    if (!ok)
        return EXIT_FAILED;

    results_log_warnings(results);
    const Model *model = results->model;
    json_auto_t *provenance = model ? json_loads(model->provenance, 0, NULL) : NULL;
    test_sets_find_overlap(results->sets, results->count, provenance, options->threads);
    if (arguments->shared.json)
        report_json(results_json(results));
    else
        results_print(results);
    Error error;
    ok = (!arguments->per_image || save_rows(results, arguments->per_image, csv, &error)) &&
         (!arguments->report || save_page(results, arguments, &error));
    return ok ? EXIT_DONE : report_error(&error);
}

static int score_model(const Arguments *arguments, EvaluationOptions options, Results *results,
                       Buffer *csv)
{
    Error error;
    Device device;
    if (!options_open_device(&arguments->shared, &device, &error))
        return report_error(&error);
    Model *model = catalog_open_to_run(arguments->shared.model, NULL, &error);
    if (!model)
        return report_error(&error);

    results->model = model;
    size_t frames = 0;
    for (size_t i = 0; i < results->count; i++)
        frames += results->sets[i].dataset.count;
    options.segmenter = options.prompt ? segmenter_for_prompted_list(model, &device, frames, &error)
                                       : segmenter_for_list(model, &device, frames, &error);
    int code = options.segmenter && check_scorable(results, options.segmenter, &error)
                   ? score_and_report(arguments, &options, results, csv)
                   : report_error(&error);
    segmenter_free(options.segmenter);
    model_free(model);
    return code;
}

static bool check_arguments(const Arguments *arguments, const char *header, Foreground *foreground,
                            Error *error)
{
    if (arguments->predictions && (arguments->shared.model || arguments->frame.crop != CROP_AUTO))
        return failure(error, ERROR_USAGE, "--predictions runs no model: omit --model and --crop");
    if (arguments->predictions && arguments->prompt)
        return failure(error, ERROR_USAGE, "--predictions runs no model: omit --prompt");
    if (!foreground_parse(arguments->foreground, foreground, error))
        return failure_within(error, "--foreground");
    const char *rows = arguments->per_image, *report = arguments->report;
    if (arguments->worst > 0 && !report)
        return failure(error, ERROR_USAGE, "--worst puts frames in a report: give --report too");
    if (rows && report && strcmp(rows, report) == 0)
        return failure(error, ERROR_USAGE, "--per-image and --report name one file");
    return (!rows || result_file_check(rows, header, arguments->overwrite, error)) &&
           (!report || result_file_check(report, REPORT_SIGNATURE, arguments->overwrite, error));
}

static int evaluate(const Arguments *arguments, Results *results, Buffer *csv)
{
    EvaluationOptions options = {
        .segment = segment_options(arguments->frame),
        .prompt = arguments->prompt,
        .threads = arguments->shared.threads,
        .keep_masks = arguments->worst > 0,
    };
    Error error;
    per_image_header(csv);
    if (!check_arguments(arguments, (const char *)csv->data, &options.segment.foreground, &error))
        return report_error(&error);
    if (!open_sets(arguments, results))
        return EXIT_FAILED;
    test_sets_name_apart(results->sets, results->count, arguments->datasets.items);
    return arguments->predictions ? score_and_report(arguments, &options, results, csv)
                                  : score_model(arguments, options, results, csv);
}

static int run(const Command *command, int argc, char **argv)
{
    Arguments arguments = {.foreground = "auto", .frame = FRAME_DEFAULTS};
    const Option options[] = {
        {"predictions", "DIR", "score the maps in this folder instead of a model",
         .text = &arguments.predictions},
        {"prompt", "KIND",
         "give the model the true mask's box, or a click on it: box, click or none",
         .choice = &arguments.prompt, .choices = true_prompt_names},
        {"per-image", "FILE.csv", "also write a row for each frame", .text = &arguments.per_image},
        {"report", "FILE.html", "also write a report", .text = &arguments.report},
        WORST_OPTION(arguments.worst),
        {"overwrite", NULL, "replace those files even if polypd did not write them",
         .flag = &arguments.overwrite},
        {"foreground", "VALUE", "the polyp's value or colour in the true masks (default: auto)",
         .text = &arguments.foreground},
        DATASET_OPTIONS(arguments.reading),
        FRAME_OPTIONS(arguments.frame),
        {0},
    };
    options_parse(command, argc, argv, options, &arguments.shared, &arguments.datasets);

    size_t count = arguments.datasets.count;
    Results results = {xcalloc(count, sizeof(TestSet)), count, NULL, arguments.frame.threshold,
                       arguments.prompt};
    Buffer csv = {0};
    int code = evaluate(&arguments, &results, &csv);

    test_sets_free(results.sets, count);
    free(arguments.datasets.items);
    buffer_free(&csv);
    return code;
}

const Command evaluate_command = {
    .name = "evaluate",
    .arguments = "DATASET... [--predictions DIR] [--per-image FILE.csv] [--report FILE.html]",
    .summary = "Score a model, or another tool's maps, on data sets",
    .min_operands = 1,
    .max_operands = SIZE_MAX,
    .run = run,
};
