#include "training/study/findings.h"

#include "base/json.h"
#include "base/numbers.h"
#include "base/quantile.h"
#include "base/version.h"
#include "training/study/comparisons.h"

enum {
    PERCENTILE_STEP = 2
};

/* Of one data set, or of them all. */
typedef struct {
    size_t first, count;
} SetRange;

static ScoreGrid grid_within(const Contender *arm, SetRange range)
{
    ScoreGrid grid = grid_of_set(arm->scores, range.first);
    grid.sets = range.count;
    return grid;
}

static bool has_metric(ScoreGrid grid, Metric metric)
{
    size_t scored = 0;
    for (size_t i = 0; i < grid.sets * grid.seeds; i++)
        scored +=
            metric < FIRST_DEPTH_METRIC ? grid.evaluations[i].masks : grid.evaluations[i].depths;
    return scored > 0;
}

/* Over the frames of all sets and seeds. */
static json_t *dice_percentiles(ScoreGrid grid)
{
    double *dice = NULL;
    size_t count = 0;
    for (size_t i = 0; i < grid.sets * grid.seeds; i++) {
        const Evaluation *evaluation = &grid.evaluations[i];
        for (size_t frame = 0; frame < evaluation->count; frame++)
            if (evaluation->samples[frame].has_mask)
                APPEND(dice, count) = evaluation->samples[frame].metrics[METRIC_DICE];
    }
    sort_doubles(dice, count);
    json_t *percentiles = json_array();
    for (int percent = 0; percent <= 100; percent += PERCENTILE_STEP)
        json_array_append_new(percentiles, json_real(quantile(dice, count, percent / 100.0)));
    free(dice);
    return percentiles;
}

static json_t *arm_scores(const char *name, ScoreGrid grid)
{
    json_t *scores = json_pack("{so}", "name", json_text(name));
    for (Metric metric = 0; metric < METRIC_COUNT; metric++)
        if (has_metric(grid, metric))
            json_object_set_new(scores, metric_names[metric], estimate_metric(grid, metric));
    if (has_metric(grid, METRIC_DICE)) {
        json_object_set_new(scores, "by_size", estimate_by_size(grid));
        json_object_set_new(scores, "dice_percentiles", dice_percentiles(grid));
    }
    return scores;
}

static void add_results(json_t *part, const Evidence *evidence, SetRange range)
{
    size_t count = evidence->arm_count;
    Contender *within = xcalloc(count, sizeof *within);
    json_t *arms = json_array();
    for (size_t i = 0; i < count; i++) {
        within[i] = (Contender){evidence->arms[i].name, grid_within(&evidence->arms[i], range)};
        json_array_append_new(arms, arm_scores(within[i].name, within[i].scores));
    }
    json_object_set_new(part, "arms", arms);
    json_object_set_new(part, "comparisons", comparisons_json(within, count));
    free(within);
}

static json_t *set_findings(const Evidence *evidence, size_t index)
{
    const TestSet *set = &evidence->sets[index];
    json_t *part = json_pack("{so sI so}", "name", json_text(set->dataset.name), "images",
                             (json_int_t)set->dataset.count, "seen", overlap_json(&set->overlap));
    add_results(part, evidence, (SetRange){index, 1});
    return part;
}

static json_t *mean_findings(const Evidence *evidence)
{
    if (evidence->set_count == 1)
        return json_null();
    size_t images = 0;
    for (size_t i = 0; i < evidence->set_count; i++)
        images += evidence->sets[i].dataset.count;
    json_t *part = json_pack("{ss sI}", "name", "mean over sets", "images", (json_int_t)images);
    add_results(part, evidence, (SetRange){0, evidence->set_count});
    return part;
}

json_t *findings_json(const Evidence *evidence)
{
    json_t *arms = json_array(), *sets = json_array();
    for (const Contender *arm = evidence->arms; arm < evidence->arms + evidence->arm_count; arm++) {
        json_t *about = json_pack("{so}", "name", json_text(arm->name));
        json_object_update(about, arm->facts);
        json_array_append_new(arms, about);
    }
    for (size_t i = 0; i < evidence->set_count; i++)
        json_array_append_new(sets, set_findings(evidence, i));
    return json_pack("{ss ss sf so so so}", "format", FINDINGS_FORMAT, "polypd", POLYPD_VERSION,
                     "threshold", evidence->threshold, "arms", arms, "datasets", sets, "mean",
                     mean_findings(evidence));
}

json_t *findings_parts(const json_t *findings)
{
    json_t *parts = json_copy(json_object_get(findings, "datasets"));
    if (json_array_size(parts) > 1)
        json_array_append(parts, json_object_get(findings, "mean"));
    return parts;
}

json_t *model_facts(const Model *model)
{
    return json_pack("{ss si sI sf}", "arch", model->architecture->name, "input_size",
                     model->input_size, "parameters", (json_int_t)model_parameters(model), "gmac",
                     model_gmac(model));
}

typedef struct {
    double dice_sum;
    size_t frame;
} RankedFrame;

static int compare_ranks(const void *left, const void *right)
{
    const RankedFrame *a = left, *b = right;
    if (a->dice_sum != b->dice_sum)
        return a->dice_sum < b->dice_sum ? -1 : 1;
    return (a->frame > b->frame) - (a->frame < b->frame);
}

size_t find_worst_frames(const Evidence *evidence, size_t set, size_t most, size_t *frames)
{
    const Evaluation *first = grid_of_set(evidence->arms->scores, set).evaluations;
    if (first->masks < first->count)
        return 0;
    RankedFrame *ranked = xcalloc(first->count, sizeof *ranked);
    for (size_t arm = 0; arm < evidence->arm_count; arm++) {
        ScoreTable *dice = grid_tables(grid_of_set(evidence->arms[arm].scores, set), METRIC_DICE);
        for (size_t i = 0; i < first->count; i++)
            ranked[i] = (RankedFrame){ranked[i].dice_sum + frame_mean(dice, i), i};
        tables_free(dice, 1);
    }
    qsort(ranked, first->count, sizeof *ranked, compare_ranks);

    size_t count = min_size(most, first->count);
    for (size_t i = 0; i < count; i++)
        frames[i] = ranked[i].frame;
    free(ranked);
    return count;
}
