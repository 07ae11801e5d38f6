/* `polypd compare`: trains several arms with several seeds, scores them all, and reports. */
#include <inttypes.h>

#include "base/json.h"
#include "base/log.h"
#include "cli/commands.h"
#include "cli/compare.h"
#include "cli/evaluate_report.h"
#include "cli/shard.h"
#include "cli/train_observer.h"
#include "training/study/run_record.h"

typedef struct {
    Words arms, tests, seeds;
    double test_share;
    const char *out, *shard;
    int worst;
    bool overwrite;
    TrainOptions training;
    SharedOptions shared;
} Arguments;

static bool prepare(const Arguments *arguments, Study *study, Problems *problems, Error *error)
{
    if ((arguments->tests.count > 0) == (arguments->test_share > 0))
        return failure(error, ERROR_USAGE, "give either --test or --test-share");
    const char *default_seeds = "42,123,456";
    Words seeds = arguments->seeds.count > 0 ? arguments->seeds : (Words){&default_seeds, 1};
    return study_add_seeds(study, seeds, error) &&
           training_device_open(&arguments->shared, &study->device, error) &&
           study_open_data(study, &arguments->training, arguments->tests, problems, error) &&
           study_add_arms(study, arguments->arms, &arguments->training, error) &&
           study_check_outputs(study->out, arguments->overwrite, error);
}

/* Another shard, or another process, may have been at it since. */
static bool reread(StudyRun *run, Error *error)
{
    json_decref(run->record);
    return (run->record = run_record_open(run->record_path, run->asked, error));
}

/* A run that fails, as by diverging, costs only itself. Returns how many did. */
static size_t work_through(Study *study, Shard shard)
{
    size_t failed = 0;
    for (size_t i = 0; i < study_size(study) && !training_was_stopped(); i++) {
        StudyRun *run = &study->runs[i];
        if (!shard_holds(shard, i) || run_is_finished(study, run))
            continue;
        log_info("run %zu of %zu: %s, seed %" PRIu64, i + 1, study_size(study), run->arm->name,
                 run->seed);
        Problems problems = {0};
        Error error;
        if (reread(run, &error) && run_finish(study, run, &problems, &error))
            continue;
        problems_report(&problems);
        log_error("%s, seed %" PRIu64 ": %s", run->arm->name, run->seed, error.message);
        failed++;
    }
    return failed;
}

/* Each shard saves its last record before it looks, so the last of them sees them all. */
static bool count_finished(Study *study, size_t *finished, Error *error)
{
    *finished = 0;
    for (StudyRun *run = study->runs; run < study->runs + study_size(study); run++) {
        if (!reread(run, error))
            return false;
        *finished += run_is_finished(study, run);
    }
    return true;
}

static bool conclude(const Arguments *arguments, Study *study, Problems *problems, Error *error)
{
    size_t finished, runs = study_size(study);
    if (!count_finished(study, &finished, error))
        return false;
    if (finished < runs) {
        log_info("%zu of %zu runs are finished; the last shard to end writes the report", finished,
                 runs);
        if (arguments->shared.json)
            report_json(
                json_pack("{sI sI}", "runs", (json_int_t)runs, "finished", (json_int_t)finished));
        return true;
    }

    json_auto_t *findings = study_report(study, arguments->worst, problems, error);
    if (!findings)
        return false;
    if (arguments->shared.json)
        report_json(json_incref(findings));
    else
        findings_print(findings);
    log_info("wrote %s/report.html", study->out);
    return true;
}

static bool compare(const Arguments *arguments, Study *study, Problems *problems, Error *error)
{
    Shard shard;
    if (!shard_parse(arguments->shard, &shard, error) ||
        !prepare(arguments, study, problems, error))
        return false;
    if (only_checking())
        return report_checked(study->memory) == EXIT_DONE;
    if (!study_read_data(study, arguments->test_share, problems, error) ||
        !study_plan_runs(study, error))
        return false;

    size_t failed = work_through(study, shard);
    if (training_was_stopped()) {
        progress_note("stopped", json_true());
        return failure(error, ERROR_SYSTEM, "stopped early; run the same command again to resume");
    }
    if (failed > 0)
        return failure(error, ERROR_INVALID, "%zu of %zu runs failed, so there is no report",
                       failed, study_size(study));
    return conclude(arguments, study, problems, error);
}

static void study_free(Study *study)
{
    for (size_t i = 0; study->runs && i < study_size(study); i++) {
        json_decref(study->runs[i].asked);
        json_decref(study->runs[i].record);
    }
    for (size_t i = 0; i < study->arm_count; i++)
        json_decref(study->arms[i].asked);
    json_decref(study->data_hashes);
    test_sets_free(study->tests, study->test_count);
    training_data_free(&study->data);
    arena_free(&study->arena);
}

static int run(const Command *command, int argc, char **argv)
{
    Arguments arguments = {.shard = "1/1", .training = TRAIN_DEFAULTS};
    const Option options[] = {
        {"arch", "A[:KEY=VALUE,...]...",
         "the arms: architectures, each with any settings of its own", .words = &arguments.arms,
         .required = true},
        {"test", "DATASET...", "what to score them on", .words = &arguments.tests},
        {"test-share", "SHARE", "or the share of the data to set aside for that",
         .number = &arguments.test_share, .min = 0.001, .max = 0.5},
        {"seeds", "N,N,...", "a run of each arm for each (default: 42,123,456)",
         .words = &arguments.seeds},
        {"out", "DIR", "for the models, the records of the runs and the report",
         .text = &arguments.out, .required = true},
        {"shard", "I/N", "do only every Nth run; I counts from 0 or from 1",
         .text = &arguments.shard},
        WORST_OPTION(arguments.worst),
        {"overwrite", NULL, "replace the report's files even if polypd did not write them",
         .flag = &arguments.overwrite},
        TRAIN_OPTIONS(arguments.training),
        {0},
    };
    options_parse(command, argc, argv, options, &arguments.shared, NULL);

    Study study = {.out = arguments.out};
    Problems problems = {0};
    Error error;
    bool ok = compare(&arguments, &study, &problems, &error);
    problems_report(&problems);
    study_free(&study);
    train_options_free(&arguments.training);
    free(arguments.arms.items);
    free(arguments.tests.items);
    free(arguments.seeds.items);
    return ok ? EXIT_DONE : report_error(&error);
}

const Command compare_command = {
    .name = "compare",
    .arguments = "--arch A... --data DATASET... --test DATASET... --out DIR",
    .summary = "Compare architectures over several seeds, with statistics and a report",
    .unused = UNUSED_MODEL,
    .runs_long = true,
    .run = run,
};
