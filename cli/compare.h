/* The parts of `polypd compare`. A study is arms x seeds; each of those runs is trained, timed and
 * scored by itself, and the report is written by whoever finds them all finished. */
#pragma once

#include "cli/train_options.h"
#include "training/study/test_set.h"

/* An architecture with settings of its own: `unet-gpm:name=control,rate=1e-3`. */
typedef struct {
    const char *definition; /* as it was typed */
    const char *name, *arch;
    const char *file_stem;
    TrainOptions options;
    const char *recipe_changes; /* lines of a recipe, or NULL */
    json_t *asked;              /* see run_record.h */
} Arm;

typedef struct {
    const Arm *arm;
    uint64_t seed;
    const char *model_path, *record_path;
    json_t *asked;
    json_t *record; /* see run_record.h */
} StudyRun;

typedef struct {
    Arm *arms;
    uint64_t *seeds;
    size_t arm_count, seed_count;
    StudyRun *runs; /* [seeds, arms], so that a study cut short has every arm */

    TrainingData data;
    json_t *data_hashes; /* of the training and validation frames */
    TestSet *tests;
    const char **test_hashes;
    size_t test_count;
    Foreground foreground;

    Device device;
    size_t memory; /* an estimate, for the arm that needs most */
    const char *out;
    Arena arena;
} Study;

static inline size_t study_size(const Study *study)
{
    return study->arm_count * study->seed_count;
}

static inline StudyRun *study_run(const Study *study, size_t arm, size_t seed)
{
    return &study->runs[seed * study->arm_count + arm];
}

/* compare_arm.c. The arms start from `common`, and need the device and the data. */
bool study_add_arms(Study *study, Words definitions, const TrainOptions *common, Error *error);
/* Release the request whatever the outcome. */
bool arm_request(const Study *study, const Arm *arm, TrainingRequest *request, Error *error);

/* compare_plan.c */
bool study_add_seeds(Study *study, Words lists, Error *error);
/* Once the data is read. It opens the records that exist, and refuses those of another study. */
bool study_plan_runs(Study *study, Error *error);

/* compare_data.c */
bool study_open_data(Study *study, const TrainOptions *options, Words tests, Problems *problems,
                     Error *error);
/* Reads every frame, so that no bad file is met after hours of training. Without test sets,
 * `test_share` of the data is set aside as one. */
bool study_read_data(Study *study, double test_share, Problems *problems, Error *error);

/* compare_run.c */
bool run_is_finished(const Study *study, const StudyRun *run);
/* Does what is left of it. After a signal it returns true, with the run unfinished. */
bool run_finish(Study *study, StudyRun *run, Problems *problems, Error *error);
/* Scores some frames of a test set with the run's model, and keeps their masks. */
bool run_redraw(const Study *study, const StudyRun *run, const Sample *samples, size_t count,
                Evaluation *evaluation, Problems *problems, Error *error);

/* compare_report.c. Every run must be finished. The caller releases the findings. */
json_t *study_report(Study *study, size_t worst, Problems *problems, Error *error);
bool study_check_outputs(const char *out, bool overwrite, Error *error);

/* compare_tables.c */
void scores_rows(const json_t *findings, Buffer *csv);
void comparisons_rows(const json_t *findings, Buffer *csv);
void findings_print(const json_t *findings);

#define SCORES_HEADER "dataset,arm,metric,mean,deviation,low,high,nulls\n"
#define COMPARISONS_HEADER                                                                       \
    "dataset,arm,baseline,difference,deviation,low,high,p_frames_t,p_frames_wilcoxon,p_seeds_t," \
    "holm_frames_t,holm_frames_wilcoxon,holm_seeds_t,verdict\n"
