/* A study's frames: opened, read once to check and name them, and split if no test set is given. */
#include "base/json.h"
#include "base/log.h"
#include "cli/compare.h"
#include "cli/train_observer.h"
#include "training/seen_frames.h"
#include "training/split.h"

enum {
    SPLIT_INPUT_SIZE = 64 /* the split follows from the frames at this size, whatever the arms' */
};

/* With an input size of 0 it keeps no pixels. */
static bool read_frames(const Study *study, const Dataset *sets, size_t count, int input_size,
                        Corpus *corpus, Problems *problems, Error *error)
{
    Progress progress = {0};
    CorpusOptions options = {.input_size = input_size,
                             .foreground = study->foreground,
                             .threads = study->device.threads,
                             .progress = train_observer(&progress).loading,
                             .context = &progress};
    return corpus_load(corpus, sets, count, &options, problems, error);
}

static bool open_tests(Study *study, Words paths, const DatasetOptions *reading, Problems *problems,
                       Error *error)
{
    for (size_t i = 0; i < paths.count; i++) {
        APPEND(study->tests, study->test_count) = (TestSet){0};
        Dataset *dataset = &study->tests[i].dataset;
        bool opened = dataset_open(dataset, paths.items[i], reading, problems, error);
        dataset_log_warnings(dataset);
        if (!opened)
            return false;
        if (!dataset->has_masks)
            return failure(error, ERROR_INVALID, "the test set %s has no masks", dataset->name);
    }
    test_sets_name_apart(study->tests, paths.count, paths.items);
    return true;
}

/* The frames that are set aside become the test set, and leave their data sets. */
static void move_to_test(Study *study, const bool *set_aside, size_t frames)
{
    APPEND(study->tests, study->test_count) = (TestSet){{.name = "held out", .has_masks = true}};
    Dataset *test = &study->tests->dataset;
    test->samples = arena_alloc(&test->arena, frames * sizeof(Sample));
    for (Dataset *set = study->data.sets; set < study->data.sets + study->data.count; set++) {
        size_t kept = 0;
        for (size_t i = 0; i < set->count; i++) {
            Sample sample = set->samples[i];
            if (!*set_aside++) {
                set->samples[kept++] = sample;
                continue;
            }
            if (study->data.count > 1)
                sample.name = arena_adopt(&test->arena, xasprintf("%s/%s", set->name, sample.name));
            test->has_depth = sample.depth;
            test->samples[test->count++] = sample;
        }
        set->count = kept;
    }
}

static bool set_test_aside(Study *study, double share, Problems *problems, Error *error)
{
    Corpus corpus;
    bool ok = read_frames(study, study->data.sets, study->data.count, SPLIT_INPUT_SIZE, &corpus,
                          problems, error);
    if (ok) {
        g_autofree bool *set_aside = xcalloc(corpus.count, sizeof *set_aside);
        split_choose(corpus.examples, corpus.count, false, share, set_aside);
        move_to_test(study, set_aside, corpus.count);
        size_t count = study->tests->dataset.count;
        ok = count > 0 || failure(error, ERROR_INVALID,
                                  "too few distinct frames have masks to set any aside for a test");
        if (ok)
            log_info("set %zu of %zu frames aside for the test", count, corpus.count);
    }
    corpus_free(&corpus);
    return ok;
}

static bool hash_test(Study *study, size_t index, Problems *problems, Error *error)
{
    const Dataset *dataset = &study->tests[index].dataset;
    Corpus corpus;
    bool ok = read_frames(study, dataset, 1, 0, &corpus, problems, error);
    json_auto_t *description = corpus_describe(&corpus);
    corpus_free(&corpus);
    if (!ok)
        return failure_within(error, "%s", dataset->name);

    const char *hash = arena_adopt(&study->arena, xstrdup(text_of(description, "hash")));
    for (size_t i = 0; i < index; i++) {
        if (strcmp(study->test_hashes[i], hash) == 0)
            return failure(error, ERROR_USAGE, "the test sets %s and %s are the same",
                           study->tests[i].dataset.name, dataset->name);
    }
    study->test_hashes[index] = hash;
    return true;
}

/* It also warns of test frames among them now, and not only after the training. */
static bool hash_data(Study *study, Problems *problems, Error *error)
{
    const TrainingData *data = &study->data;
    Corpus training, validation = {0};
    bool ok = read_frames(study, data->sets, data->count, 0, &training, problems, error) &&
              (!data->validation ||
               read_frames(study, data->validation, 1, 0, &validation, problems, error));
    if (ok) {
        study->data_hashes =
            json_pack("{so so?}", "data", corpus_describe(&training), "validation_data",
                      data->validation ? corpus_describe(&validation) : NULL);
        json_auto_t *to_be_seen = json_object();
        seen_frames_record(to_be_seen, &training, &validation);
        test_sets_find_overlap(study->tests, study->test_count, to_be_seen, study->device.threads);
    }
    corpus_free(&validation);
    corpus_free(&training);
    return ok;
}

bool study_open_data(Study *study, const TrainOptions *options, Words tests, Problems *problems,
                     Error *error)
{
    return foreground_parse(options->foreground, &study->foreground, error) &&
           training_data_open(&study->data, options, problems, error) &&
           open_tests(study, tests, &options->reading, problems, error);
}

bool study_read_data(Study *study, double test_share, Problems *problems, Error *error)
{
    if (study->test_count == 0 && !set_test_aside(study, test_share, problems, error))
        return false;
    study->test_hashes = arena_alloc(&study->arena, study->test_count * sizeof(char *));
    for (size_t i = 0; i < study->test_count; i++)
        if (!hash_test(study, i, problems, error))
            return false;
    return hash_data(study, problems, error);
}
