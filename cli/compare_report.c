/* From the records of a study's runs to the files in its folder. */
#include <inttypes.h>

#include "base/json.h"
#include "base/quantile.h"
#include "cli/compare.h"
#include "cli/csv.h"
#include "cli/evaluate_report.h"
#include "cli/result_file.h"
#include "training/study/run_record.h"

typedef enum {
    OUTPUT_SCORES,
    OUTPUT_COMPARISONS,
    OUTPUT_FRAMES,
    OUTPUT_JSON,
    OUTPUT_PAGE,
    OUTPUT_COUNT,
} Output;

#define FRAMES_HEADER_START "arm,seed,"

static const struct {
    const char *name;
    const char *signature; /* how a file of ours starts */
} outputs[OUTPUT_COUNT] = {
    [OUTPUT_SCORES] = {"scores.csv", SCORES_HEADER},
    [OUTPUT_COMPARISONS] = {"comparisons.csv", COMPARISONS_HEADER},
    [OUTPUT_FRAMES] = {"frames.csv", FRAMES_HEADER_START "dataset,image,"},
    [OUTPUT_JSON] = {"report.json", FINDINGS_SIGNATURE},
    [OUTPUT_PAGE] = {"report.html", REPORT_SIGNATURE},
};

bool study_check_outputs(const char *out, bool overwrite, Error *error)
{
    for (Output output = 0; output < OUTPUT_COUNT; output++) {
        g_autofree char *path = xasprintf("%s/%s", out, outputs[output].name);
        if (!result_file_check(path, outputs[output].signature, overwrite, error))
            return false;
    }
    return true;
}

static json_t *describe_run(const StudyRun *run)
{
    const json_t *record = run->record, *timing = json_object_get(record, "timing");
    return json_pack("{sO sO? sO? sO? sO? sO?}", "seed", json_object_get(run->asked, "seed"),
                     "version", json_object_get(record, "version"), "validation",
                     json_object_get(json_object_get(record, "provenance"), "validation"),
                     "training_seconds", json_object_get(record, "seconds"), "latency_ms",
                     json_object_get(timing, "latency_ms"), "curve",
                     json_object_get(record, "curve"));
}

static json_t *median_over(const json_t *runs, const char *key)
{
    g_autofree double *values = xcalloc(json_array_size(runs), sizeof *values);
    size_t count = 0;
    for (size_t i = 0; i < json_array_size(runs); i++) {
        values[count] = number_or_nan(json_object_get(json_array_get(runs, i), key));
        count += !isnan(values[count]);
    }
    sort_doubles(values, count);
    return json_real_or_null(quantile(values, count, 0.5));
}

static json_t *describe_arm(const Study *study, size_t arm)
{
    const StudyRun *first = study_run(study, arm, 0);
    json_t *facts = json_pack("{ss}", "definition", first->arm->definition);
    json_object_update(facts, json_object_get(first->record, "facts"));
    json_object_update(facts, json_object_get(first->record, "timing"));

    json_t *runs = json_array();
    for (size_t seed = 0; seed < study->seed_count; seed++) {
        const StudyRun *run = study_run(study, arm, seed);
        json_array_append_new(runs, describe_run(run));
        const json_t *device = json_object_get(json_object_get(run->record, "timing"), "device");
        if (!json_equal(device, json_object_get(facts, "device")))
            json_object_set_new(facts, "device", json_string("several"));
    }
    json_object_set_new(facts, "latency_ms", median_over(runs, "latency_ms"));
    json_object_set_new(facts, "training_seconds", median_over(runs, "training_seconds"));
    json_object_set(facts, "frames",
                    json_object_get(json_object_get(first->asked, "data"), "frames"));
    json_object_set(facts, "recipe", json_object_get(first->asked, "recipe"));
    json_object_set_new(facts, "runs", runs);
    return facts;
}

static Evaluation *evaluation_at(const Study *study, Evaluation *all, size_t arm, size_t test,
                                 size_t seed)
{
    return &all[(arm * study->test_count + test) * study->seed_count + seed];
}

/* [arms, tests, seeds] */
static Evaluation *read_scores(const Study *study)
{
    Evaluation *all = xcalloc(study_size(study) * study->test_count, sizeof *all);
    for (size_t arm = 0; arm < study->arm_count; arm++)
        for (size_t test = 0; test < study->test_count; test++)
            for (size_t seed = 0; seed < study->seed_count; seed++)
                run_record_get_scores(study_run(study, arm, seed)->record, study->test_hashes[test],
                                      study->tests[test].dataset.count,
                                      evaluation_at(study, all, arm, test, seed));
    return all;
}

/* Now with the frames of the models that the runs started from, or were taught by. */
static void find_overlap(Study *study)
{
    json_auto_t *provenances = json_array();
    for (size_t arm = 0; arm < study->arm_count; arm++)
        json_array_append(provenances,
                          json_object_get(study_run(study, arm, 0)->record, "provenance"));
    test_sets_find_overlap(study->tests, study->test_count, provenances, study->device.threads);
}

/* Records hold no masks, so the first seed's models outline the worst frames again. */
static bool redraw_worst(const Study *study, const Evidence *evidence, Evaluation *all, size_t test,
                         size_t worst, Problems *problems, Error *error)
{
    size_t frames[REPORT_MOST_FRAMES], count = find_worst_frames(evidence, test, worst, frames);
    Sample samples[REPORT_MOST_FRAMES];
    for (size_t i = 0; i < count; i++)
        samples[i] = study->tests[test].dataset.samples[frames[i]];

    bool ok = true;
    for (size_t arm = 0; ok && arm < study->arm_count; arm++) {
        Evaluation drawn = {0};
        ok = run_redraw(study, study_run(study, arm, 0), samples, count, &drawn, problems, error);
        for (size_t i = 0; ok && i < count; i++) {
            SampleScores *kept = &evaluation_at(study, all, arm, test, 0)->samples[frames[i]];
            kept->predicted = mask_copy(&drawn.samples[i].predicted);
            kept->truth = mask_copy(&drawn.samples[i].truth);
        }
        evaluation_free(&drawn);
    }
    return ok;
}

static void frames_rows(const Study *study, Evaluation *all, Buffer *csv)
{
    buffer_printf(csv, FRAMES_HEADER_START);
    frame_columns(csv);
    csv_end_row(csv);
    for (size_t arm = 0; arm < study->arm_count; arm++) {
        for (size_t seed = 0; seed < study->seed_count; seed++) {
            for (size_t test = 0; test < study->test_count; test++) {
                const Evaluation *evaluation = evaluation_at(study, all, arm, test, seed);
                for (size_t frame = 0; frame < evaluation->count; frame++) {
                    csv_text(csv, study->arms[arm].name);
                    buffer_printf(csv, "%" PRIu64 ",", study->seeds[seed]);
                    frame_fields(&study->tests[test], evaluation, frame, csv);
                    csv_end_row(csv);
                }
            }
        }
    }
}

static bool write_outputs(const Study *study, const Evidence *evidence, Evaluation *all,
                          const json_t *findings, size_t worst, Error *error)
{
    Buffer contents[OUTPUT_COUNT] = {0};
    scores_rows(findings, &contents[OUTPUT_SCORES]);
    comparisons_rows(findings, &contents[OUTPUT_COMPARISONS]);
    frames_rows(study, all, &contents[OUTPUT_FRAMES]);
    g_autofree char *text = json_dumps(findings, JSON_INDENT(2) | JSON_REAL_PRECISION(10));
    buffer_printf(&contents[OUTPUT_JSON], "%s\n", text);

    bool ok = report_write(&contents[OUTPUT_PAGE], evidence, findings, worst, error);
    for (Output output = 0; output < OUTPUT_COUNT; output++) {
        g_autofree char *path = xasprintf("%s/%s", study->out, outputs[output].name);
        ok = ok && result_file_save(path, &contents[output], error);
        buffer_free(&contents[output]);
    }
    return ok;
}

json_t *study_report(Study *study, size_t worst, Problems *problems, Error *error)
{
    find_overlap(study);
    Evaluation *all = read_scores(study);
    Contender *arms = xcalloc(study->arm_count, sizeof *arms);
    for (size_t i = 0; i < study->arm_count; i++) {
        ScoreGrid grid = {evaluation_at(study, all, i, 0, 0), study->test_count, study->seed_count};
        arms[i] = (Contender){study->arms[i].name, grid, describe_arm(study, i)};
    }
    Evidence evidence = {arms, study->arm_count, study->tests, study->test_count,
                         SEGMENT_DEFAULTS.threshold};

    bool ok = true;
    for (size_t test = 0; ok && worst > 0 && test < study->test_count; test++)
        ok = redraw_worst(study, &evidence, all, test, worst, problems, error);
    json_auto_t *findings = ok ? findings_json(&evidence) : NULL;
    ok = ok && write_outputs(study, &evidence, all, findings, worst, error);

    for (size_t i = 0; i < study->arm_count; i++)
        json_decref(arms[i].facts);
    for (size_t i = 0; i < study_size(study) * study->test_count; i++)
        evaluation_free(&all[i]);
    free(arms);
    free(all);
    return ok ? json_incref(findings) : NULL;
}
