/* A study's seeds and runs, settled before any of them is trained. */
#include <inttypes.h>

#include "base/json.h"
#include "cli/compare.h"
#include "models/weight_file.h"
#include "training/study/run_record.h"

enum {
    MAX_SEEDS = 100,
};

static bool add_seed(Study *study, const char *text, Error *error)
{
    uint64_t seed;
    if (!seed_parse(text, &seed, error))
        return false;
    for (size_t i = 0; i < study->seed_count; i++)
        if (study->seeds[i] == seed)
            return failure(error, ERROR_USAGE, "%s is given twice", text);
    if (study->seed_count == MAX_SEEDS)
        return failure(error, ERROR_USAGE, "a study has at most %d", MAX_SEEDS);
    study->seeds[study->seed_count++] = seed;
    return true;
}

bool study_add_seeds(Study *study, Words lists, Error *error)
{
    study->seeds = arena_alloc(&study->arena, MAX_SEEDS * sizeof *study->seeds);
    for (size_t i = 0; i < lists.count; i++) {
        g_auto(GStrv) seeds = g_strsplit_set(lists.items[i], ", ", 0);
        for (char **seed = seeds; *seed; seed++)
            if (**seed && !add_seed(study, *seed, error))
                return failure_within(error, "--seeds");
    }
    return study->seed_count > 0 || failure(error, ERROR_USAGE, "--seeds holds no number");
}

static const char *run_path(Study *study, const StudyRun *run, const char *folder,
                            const char *extension)
{
    return arena_adopt(&study->arena, xasprintf("%s/%s/%s-seed%" PRIu64 "%s", study->out, folder,
                                                run->arm->file_stem, run->seed, extension));
}

bool study_plan_runs(Study *study, Error *error)
{
    study->runs = arena_alloc(&study->arena, study_size(study) * sizeof(StudyRun));
    for (size_t arm = 0; arm < study->arm_count; arm++) {
        json_t *asked = study->arms[arm].asked;
        json_object_update(asked, study->data_hashes);
        for (size_t seed = 0; seed < study->seed_count; seed++) {
            StudyRun *run = study_run(study, arm, seed);
            *run = (StudyRun){&study->arms[arm], study->seeds[seed], .asked = json_copy(asked)};
            json_object_set_new(run->asked, "seed", json_sprintf("%" PRIu64, run->seed));
            run->model_path = run_path(study, run, "models", WEIGHT_FILE_EXTENSION);
            run->record_path = run_path(study, run, "runs", ".json");
            if (!(run->record = run_record_open(run->record_path, run->asked, error)))
                return false;
        }
    }
    return true;
}
