#include "training/study/estimate.h"

#include <assert.h>

#include "base/json.h"

static const struct {
    const char *name;
    double up_to;
} size_classes[] = {
    {"no polyp", 0}, {"up to 1%", 0.01}, {"1 to 5%", 0.05}, {"5 to 15%", 0.15}, {"over 15%", 1},
};

ScoreTable *grid_tables(ScoreGrid grid, Metric metric)
{
    ScoreTable *tables = xcalloc(grid.sets, sizeof *tables);
    for (size_t set = 0; set < grid.sets; set++) {
        const Evaluation *seeds = grid_of_set(grid, set).evaluations;
        size_t frames = seeds->count;
        double *values = xcalloc(grid.seeds * frames, sizeof *values);
        for (size_t seed = 0; seed < grid.seeds; seed++)
            for (size_t frame = 0; frame < frames; frame++)
                values[seed * frames + frame] = seeds[seed].samples[frame].metrics[metric];
        tables[set] = (ScoreTable){values, grid.seeds, frames};
    }
    return tables;
}

void tables_free(ScoreTable *tables, size_t count)
{
    for (size_t i = 0; i < count; i++)
        free(tables[i].values);
    free(tables);
}

json_t *estimate_json(const ScoreTable *tables, size_t count)
{
    double *means = xcalloc(tables->seeds, sizeof *means);
    json_t *seeds = json_array();
    for (size_t seed = 0; seed < tables->seeds; seed++) {
        means[seed] = seed_mean(tables, count, seed);
        json_array_append_new(seeds, json_real_or_null(means[seed]));
    }
    Moments moments = moments_of(means, tables->seeds);
    free(means);

    Interval interval = bootstrap_interval(tables, count);
    return json_pack("{so so so so?}", "mean", json_real_or_null(moments.mean), "deviation",
                     json_real_or_null(moments.deviation), "seeds", seeds, "interval",
                     isnan(interval.low) ? NULL : json_pack("[ff]", interval.low, interval.high));
}

Estimate estimate_read(const json_t *estimate)
{
    const json_t *interval = json_object_get(estimate, "interval");
    return (Estimate){number_or_nan(json_object_get(estimate, "mean")),
                      number_or_nan(json_object_get(estimate, "deviation")),
                      number_or_nan(json_array_get(interval, 0)),
                      number_or_nan(json_array_get(interval, 1))};
}

json_t *estimate_metric(ScoreGrid grid, Metric metric)
{
    ScoreTable *tables = grid_tables(grid, metric);
    json_t *estimate = estimate_json(tables, grid.sets);
    tables_free(tables, grid.sets);

    size_t nulls = 0;
    for (size_t i = 0; i < grid.sets * grid.seeds; i++)
        nulls += grid.evaluations[i].means[metric].nulls;
    json_object_set_new(estimate, "nulls", json_integer((json_int_t)nulls));
    return estimate;
}

static size_t size_class_of(const Scores *pixels)
{
    size_t polyp = pixels->tp + pixels->fn, index = 0;
    while ((double)polyp / (double)(polyp + pixels->fp + pixels->tn) > size_classes[index].up_to)
        index++;
    return index;
}

static ScoreTable dice_of_size(ScoreGrid grid, size_t size_class)
{
    assert(grid.seeds > 0);
    double *values = NULL;
    size_t count = 0;
    for (size_t seed = 0; seed < grid.seeds; seed++) {
        for (size_t set = 0; set < grid.sets; set++) {
            const Evaluation *evaluation = &grid_of_set(grid, set).evaluations[seed];
            for (size_t frame = 0; frame < evaluation->count; frame++) {
                const SampleScores *scores = &evaluation->samples[frame];
                if (scores->has_mask && size_class_of(&scores->pixels) == size_class)
                    APPEND(values, count) = scores->metrics[METRIC_DICE];
            }
        }
    }
    return (ScoreTable){values, grid.seeds, count / grid.seeds};
}

json_t *estimate_by_size(ScoreGrid grid)
{
    json_t *classes = json_array();
    for (size_t i = 0; i < COUNT_OF(size_classes); i++) {
        ScoreTable table = dice_of_size(grid, i);
        json_auto_t *dice = table.frames > 0 ? estimate_json(&table, 1) : NULL;
        json_array_append_new(classes, json_pack("{ss sI sO? sO?}", "size", size_classes[i].name,
                                                 "images", (json_int_t)table.frames, "dice",
                                                 json_object_get(dice, "mean"), "interval",
                                                 json_object_get(dice, "interval")));
        free(table.values);
    }
    return classes;
}
