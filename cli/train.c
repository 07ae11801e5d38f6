#include "base/json.h"
#include "base/log.h"
#include "cli/commands.h"
#include "cli/train_observer.h"
#include "cli/train_options.h"

typedef struct {
    const char *arch, *out;
    TrainOptions training;
    uint64_t seed;
    SharedOptions shared;
} Arguments;

static void show_scores(const json_t *validation)
{
    if (!json_is_object(validation))
        return;
    bool of_depth = json_object_get(validation, "delta1");
    const char *metric = of_depth ? "delta1" : "Dice";
    double score = json_number_value(json_object_get(validation, of_depth ? "delta1" : "dice"));
    log_info("kept epoch %lld: %s %.4f on %lld validation frames",
             json_integer_value(json_object_get(validation, "epoch")), metric, score,
             json_integer_value(json_object_get(validation, "frames")));

    const json_t *start = json_object_get(validation, of_depth ? "start_delta1" : "start_dice");
    if (json_is_number(start) && json_number_value(start) > score)
        log_warning("the new model is worse than its start, which has %s %.4f on the same frames",
                    metric, json_number_value(start));
    else if (json_is_number(start))
        log_info("its start has %s %.4f on the same frames", metric, json_number_value(start));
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

static int train(const Arguments *arguments)
{
    TrainingRequest request = {.seed = arguments->seed, .out = arguments->out};
    TrainingData data = {0};
    Progress progress = {0};
    TrainingObserver observer = train_observer(&progress);
    TrainingOutcome outcome = {0};
    Problems problems = {0};
    size_t memory = 0;
    Error error;

    bool ok = training_device_open(&arguments->shared, &request.device, &error) &&
              request_prepare(&request, arguments->arch, &arguments->training, &error) &&
              training_data_open(&data, &arguments->training, &problems, &error);
    request_set_data(&request, &data);
    bool checking = only_checking();
    ok = ok && (checking ? training_estimate(&request, &memory, &error)
                         : training_run(&request, &observer, &outcome, &problems, &error));
    progress_clear(&progress);
    problems_report(&problems);
    int code = !ok        ? report_error(&error)
               : checking ? report_checked(memory)
                          : show_outcome(arguments, &outcome);

    model_free(outcome.model);
    request_release(&request);
    training_data_free(&data);
    return code;
}

static int run_train(const Command *command, int argc, char **argv)
{
    Arguments arguments = {.training = TRAIN_DEFAULTS, .seed = 42};
    const Option options[] = {
        {"arch", "NAME", "the architecture; may be left out with --from", .text = &arguments.arch},
        {"out", "FILE", "the weight file to make", .text = &arguments.out, .required = true},
        {"seed", "N",
         "of the new weights, the order of frames and their augmentation (default: 42)",
         .seed = &arguments.seed},
        TRAIN_OPTIONS(arguments.training),
        {0},
    };
    options_parse(command, argc, argv, options, &arguments.shared, NULL);
    int code = train(&arguments);
    train_options_free(&arguments.training);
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
