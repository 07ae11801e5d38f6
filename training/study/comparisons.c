#include "training/study/comparisons.h"

#include "base/json.h"
#include "training/study/significance.h"

static const double SIGNIFICANCE = 0.05;

typedef enum {
    TEST_FRAMES_T,
    TEST_FRAMES_WILCOXON,
    TEST_SEEDS_T,
    TEST_COUNT,
} Test;

static const char *const test_names[TEST_COUNT] = {"frames_t", "frames_wilcoxon", "seeds_t"};

static ScoreTable *dice_differences(ScoreGrid arm, ScoreGrid baseline)
{
    ScoreTable *tables = grid_tables(arm, METRIC_DICE), *less = grid_tables(baseline, METRIC_DICE);
    for (size_t set = 0; set < arm.sets; set++)
        for (size_t i = 0; i < arm.seeds * tables[set].frames; i++)
            tables[set].values[i] -= less[set].values[i];
    tables_free(less, arm.sets);
    return tables;
}

/* A frame counts for less in a larger set, as it does in the mean over sets. */
static void test_frames(const ScoreTable *tables, size_t sets, double p[TEST_COUNT])
{
    double *differences = NULL;
    size_t count = 0;
    for (const ScoreTable *table = tables; table < tables + sets; table++) {
        double weight = (double)tables->frames / (double)table->frames;
        for (size_t frame = 0; frame < table->frames; frame++)
            APPEND(differences, count) = weight * frame_mean(table, frame);
    }
    p[TEST_FRAMES_T] = paired_t_test(differences, count);
    p[TEST_FRAMES_WILCOXON] = wilcoxon_test(differences, count);
    free(differences);
}

static void test_seeds(const ScoreTable *tables, size_t sets, double p[TEST_COUNT])
{
    double *differences = xcalloc(tables->seeds, sizeof *differences);
    for (size_t seed = 0; seed < tables->seeds; seed++)
        differences[seed] = seed_mean(tables, sets, seed);
    p[TEST_SEEDS_T] = paired_t_test(differences, tables->seeds);
    free(differences);
}

static json_t *compare_pair(const Contender *arm, const Contender *baseline)
{
    size_t sets = arm->scores.sets;
    ScoreTable *differences = dice_differences(arm->scores, baseline->scores);
    double p[TEST_COUNT];
    test_frames(differences, sets, p);
    test_seeds(differences, sets, p);

    json_t *p_values = json_object();
    for (Test test = 0; test < TEST_COUNT; test++)
        json_object_set_new(p_values, test_names[test], json_real_or_null(p[test]));
    json_t *pair = json_pack("{so so so so s{}}", "arm", json_text(arm->name), "baseline",
                             json_text(baseline->name), "difference",
                             estimate_json(differences, sets), "p", p_values, "p_holm");
    tables_free(differences, sets);
    return pair;
}

static double p_value(const json_t *pair, const char *kind, Test test)
{
    return number_or_nan(json_object_get(json_object_get(pair, kind), test_names[test]));
}

static void adjust_test(json_t *pairs, Test test)
{
    size_t count = json_array_size(pairs);
    double *p = xcalloc(count, sizeof *p);
    for (size_t i = 0; i < count; i++)
        p[i] = p_value(json_array_get(pairs, i), "p", test);
    holm_adjust(p, count);
    for (size_t i = 0; i < count; i++)
        json_object_set_new(json_object_get(json_array_get(pairs, i), "p_holm"), test_names[test],
                            json_real_or_null(p[i]));
    free(p);
}

static bool passes(const json_t *pair, Test test)
{
    return p_value(pair, "p_holm", test) < SIGNIFICANCE;
}

static const char *verdict_of(const json_t *pair)
{
    if (!passes(pair, TEST_FRAMES_T) || !passes(pair, TEST_FRAMES_WILCOXON))
        return VERDICT_UNDECIDED;
    return passes(pair, TEST_SEEDS_T) ? VERDICT_CLEAR : VERDICT_THESE_RUNS;
}

json_t *comparisons_json(const Contender *arms, size_t count)
{
    json_t *pairs = json_array();
    for (size_t baseline = 0; baseline < count; baseline++)
        for (size_t arm = baseline + 1; arm < count; arm++)
            json_array_append_new(pairs, compare_pair(&arms[arm], &arms[baseline]));
    for (Test test = 0; test < TEST_COUNT; test++)
        adjust_test(pairs, test);
    for (size_t i = 0; i < json_array_size(pairs); i++) {
        json_t *pair = json_array_get(pairs, i);
        json_object_set_new(pair, "verdict", json_string(verdict_of(pair)));
    }
    return pairs;
}
