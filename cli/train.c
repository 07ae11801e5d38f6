#include <signal.h>
#include <stdio.h>

#include "base/file.h"
#include "base/json.h"
#include "base/log.h"
#include "cli/commands.h"
#include "cli/dataset_options.h"
#include "cli/progress.h"
#include "models/catalog.h"
#include "training/train.h"

typedef struct {
    const char *arch, *out, *recipe, *from, *teacher, *depth_model, *foreground;
    Words data, val;
    DatasetOptions reading;
    int epochs; /* 0 for the recipe's */
    uint64_t seed;
    SharedOptions shared;
} Arguments;

static atomic_bool stop_requested;

static void request_stop(int signal_number)
{
    (void)signal_number;
    stop_requested = true;
}

/* Until there is a step to save, a signal may as well end the process. */
static void catch_stop_signals(void)
{
    struct sigaction action = {.sa_handler = request_stop, .sa_flags = SA_RESTART};
    sigaction(SIGTERM, &action, NULL);
    sigaction(SIGINT, &action, NULL);
}

static void show_loading(void *context, size_t done, size_t total)
{
    Progress *progress = context;
    if (done == 1) {
        *progress = progress_start("reading", done, total);
        progress->to = 0;
    }
    progress_update(progress, done, NULL);
    if (done == total)
        progress_clear(progress);
}

static void show_start(void *context, const TrainingStatus *status)
{
    catch_stop_signals();
    if (status->step > 0)
        log_info("resuming after step %d of %d", status->step, status->steps);
    else
        log_info("training to step %d, at %d to an epoch", status->steps,
                 status->steps / status->epochs);
    *(Progress *)context = progress_start("training", status->step, status->steps);
}

static void show_step(void *context, const TrainingStatus *status)
{
    char detail[64];
    snprintf(detail, sizeof detail, "loss %.3f, %.1f images/s", status->loss,
             status->images_per_second);
    progress_note("loss", json_real_or_null(status->loss));
    progress_update(context, status->step, detail);
}

static void show_epoch(void *context, const TrainingStatus *status)
{
    char validation[64] = "";
    if (!isnan(status->dice)) {
        snprintf(validation, sizeof validation, ", validation Dice %.4f", status->dice);
        progress_note("validation",
                      json_pack("{si sf}", "epoch", status->epoch, "dice", status->dice));
    }
    progress_clear(context);
    log_info("epoch %d/%d: loss %.4f (mask %.4f, depth %.4f), %.1f images/s%s", status->epoch,
             status->epochs, status->loss, status->mask_loss, status->depth_loss,
             status->images_per_second, validation);
}

static void show_scores(const json_t *validation)
{
    if (!json_is_object(validation))
        return;
    double dice = json_number_value(json_object_get(validation, "dice"));
    log_info("kept epoch %lld: Dice %.4f on %lld validation frames",
             json_integer_value(json_object_get(validation, "epoch")), dice,
             json_integer_value(json_object_get(validation, "frames")));

    const json_t *start = json_object_get(validation, "start_dice");
    if (json_is_number(start) && json_number_value(start) > dice)
        log_warning("the new model is worse than its start, which has Dice %.4f on the same frames",
                    json_number_value(start));
    else if (json_is_number(start))
        log_info("its start has Dice %.4f on the same frames", json_number_value(start));
}

static int show_outcome(const Arguments *arguments, const TrainingOutcome *outcome)
{
    if (outcome->end == TRAINING_STOPPED) {
        progress_note("stopped", json_true());
        log_error("stopped early; run the same command again to resume");
        return EXIT_FAILED;
    }

    const Model *model = outcome->model;
    bool already = outcome->end == TRAINING_ALREADY_FINISHED;
    json_auto_t *provenance = json_loads(model->provenance, 0, NULL);
    if (!already)
        log_info("the steps took %.1f s in all", outcome->seconds);
    show_scores(json_object_get(provenance, "validation"));
    log_info("%s %s, version %s", already ? "this run is already done:" : "wrote", arguments->out,
             model->version);
    if (arguments->shared.json)
        report_json(json_pack("{ss ss sb so so sO}", "version", model->version, "arch",
                              model->architecture->name, "already_done", already, "bf16_dice_cost",
                              json_real_or_null(model->bf16_dice_cost), "int8_dice_cost",
                              json_real_or_null(model->int8_dice_cost), "provenance", provenance));
    return EXIT_DONE;
}

static bool choose_recipe(const Arguments *arguments, TrainingRequest *request, Error *error)
{
    Recipe *recipe = &request->recipe;
    *recipe = recipe_default_for(request->architecture);
    const char *name = arguments->recipe;
    if (name) {
        char *shipped = file_exists(name) && !is_directory(name) ? NULL : catalog_recipe_path(name);
        bool ok = recipe_read(shipped ? shipped : name, recipe, error);
        free(shipped);
        if (!ok)
            return false;
    }
    if (arguments->epochs > 0)
        recipe->epochs = arguments->epochs;
    return true;
}

static bool choose_start(const Arguments *arguments, TrainingRequest *request, Error *error)
{
    if (!arguments->arch && !arguments->from)
        return failure(error, ERROR_USAGE, "give --from to fine-tune a model, or --arch");
    if (arguments->arch && !(request->architecture = architecture_find(arguments->arch, error)))
        return false;
    if (!arguments->from)
        return true;

    if (!(request->start = catalog_open(arguments->from, NULL, error)))
        return false;
    if (request->architecture && request->architecture != request->start->architecture)
        return failure(error, ERROR_USAGE, "%s has the architecture %s, not %s", arguments->from,
                       request->start->architecture->name, arguments->arch);
    request->architecture = request->start->architecture;
    return true;
}

static bool choose_teachers(const Arguments *arguments, TrainingRequest *request, Error *error)
{
    const char *of_masks = arguments->teacher, *of_depth = arguments->depth_model;
    if (of_masks && !(request->teacher = catalog_open(of_masks, NULL, error)))
        return false;
    if (of_masks && !request->teacher->has_masks)
        return failure(error, ERROR_USAGE, "%s gives no masks; name it with --depth-model",
                       of_masks);
    if (of_depth && !(request->depth_teacher = catalog_open(of_depth, NULL, error)))
        return false;
    if (of_depth && !request->depth_teacher->has_depth)
        return failure(error, ERROR_USAGE, "%s does not estimate depth", of_depth);
    return true;
}

static bool choose_device(const Arguments *arguments, Device *device, Error *error)
{
    if (arguments->shared.precision == PRECISION_INT8)
        return failure(error, ERROR_USAGE, "training takes --precision fp32 or bf16, not int8");
    return options_open_device(&arguments->shared, device, error);
}

/* Opens them all, so that one attempt lists every unpaired file. The validation set comes last. */
static bool open_datasets(const Arguments *arguments, Dataset *datasets, Problems *problems,
                          Error *error)
{
    const Words *data = &arguments->data, *val = &arguments->val;
    if (val->count > 1)
        return failure(error, ERROR_USAGE, "--val is given %zu times, and takes one data set",
                       val->count);
    bool ok = true;
    for (size_t i = 0; i < data->count + val->count; i++) {
        const char *path = i < data->count ? data->items[i] : val->items[0];
        DatasetOptions reading = arguments->reading;
        reading.unlabelled = i < data->count && (arguments->teacher || arguments->depth_model);
        Error latest;
        bool opened = dataset_open(&datasets[i], path, &reading, problems, &latest);
        dataset_log_warnings(&datasets[i]);
        if (opened)
            continue;
        if (!ok)
            problems_add(problems, "%s", error->message);
        *error = latest;
        ok = false;
    }
    return ok;
}

static int train(const Arguments *arguments)
{
    size_t count = arguments->data.count;
    Dataset *datasets = xcalloc(count + 1, sizeof *datasets);
    TrainingRequest request = {.seed = arguments->seed,
                               .data = datasets,
                               .data_count = count,
                               .validation = arguments->val.count ? &datasets[count] : NULL,
                               .out = arguments->out};
    Progress progress = {0};
    TrainingObserver observer = {show_loading, show_start, show_step,
                                 show_epoch,   &progress,  &stop_requested};
    TrainingOutcome outcome = {0};
    Problems problems = {0};
    size_t memory = 0;
    Error error;

    bool ok = foreground_parse(arguments->foreground, &request.foreground, &error) &&
              choose_device(arguments, &request.device, &error) &&
              choose_start(arguments, &request, &error) &&
              choose_recipe(arguments, &request, &error) &&
              choose_teachers(arguments, &request, &error) &&
              open_datasets(arguments, datasets, &problems, &error) &&
              (only_checking() ? training_estimate(&request, &memory, &error)
                               : training_run(&request, &observer, &outcome, &problems, &error));
    progress_clear(&progress);
    problems_report(&problems);
    int code = !ok               ? report_error(&error)
               : only_checking() ? report_checked(memory)
                                 : show_outcome(arguments, &outcome);

    problems_free(&problems);
    model_free(outcome.model);
    model_free(request.start);
    model_free(request.teacher);
    model_free(request.depth_teacher);
    for (size_t i = 0; i <= count; i++)
        dataset_free(&datasets[i]);
    free(datasets);
    return code;
}

static int run_train(const Command *command, int argc, char **argv)
{
    Arguments arguments = {.foreground = "auto", .seed = 42};
    const Option options[] = {
        {"arch", "NAME", "the architecture; may be left out with --from", .text = &arguments.arch},
        {"data", "DATASET...", "what to train on", .words = &arguments.data, .required = true},
        {"out", "FILE", "the weight file to make", .text = &arguments.out, .required = true},
        {"recipe", "FILE|NAME", "a recipe, or the name of a shipped one",
         .text = &arguments.recipe},
        {"from", "MODEL", "the model to start from, by name or path", .text = &arguments.from},
        {"teacher", "MODEL", "a model to distil: it labels the frames", .text = &arguments.teacher},
        {"depth-model", "MODEL", "a model that gives depth to frames that have none",
         .text = &arguments.depth_model},
        {"val", "DATASET", "what to validate on, in place of a share of the data",
         .words = &arguments.val, .one_word = true},
        {"epochs", "N", "in place of the recipe's", .integer = &arguments.epochs, .min = 1,
         .max = RECIPE_MAX_EPOCHS},
        {"seed", "N",
         "of the new weights, the order of frames and their augmentation (default: 42)",
         .seed = &arguments.seed},
        {"foreground", "VALUE|COLOUR", "which pixels of the masks are polyp",
         .text = &arguments.foreground},
        DATASET_OPTIONS(arguments.reading),
        {0},
    };
    options_parse(command, argc, argv, options, &arguments.shared, NULL);
    int code = train(&arguments);
    free(arguments.data.items);
    free(arguments.val.items);
    return code;
}

const Command train_command = {
    .name = "train",
    .arguments = "(--from MODEL | --arch NAME) --data DATASET... --out FILE",
    .summary = "Train or fine-tune a model; run again, it resumes",
    .unused = UNUSED_MODEL,
    .runs_long = true,
    .run = run_train,
};
