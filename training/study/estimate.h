/* What is reported of one model, or of one model's seeds, on some data sets. */
#pragma once

#include <jansson.h>

#include "training/evaluation.h"
#include "training/study/statistics.h"

/* Every seed was scored on the same frames. Each data set weighs the same, whatever its size. */
typedef struct {
    const Evaluation *evaluations; /* [sets, seeds] */
    size_t sets, seeds;
} ScoreGrid;

static inline ScoreGrid grid_of_set(ScoreGrid grid, size_t set)
{
    return (ScoreGrid){grid.evaluations + set * grid.seeds, 1, grid.seeds};
}

/* A table for each data set. */
ScoreTable *grid_tables(ScoreGrid grid, Metric metric);
void tables_free(ScoreTable *tables, size_t count);

/* {"mean", "deviation" and "seeds": over the seeds, "interval": [low, high] or null} */
json_t *estimate_json(const ScoreTable *tables, size_t count);

/* The same read back, with NaN for what it lacks. */
typedef struct {
    double mean, deviation, low, high;
} Estimate;

Estimate estimate_read(const json_t *estimate);

/* estimate_json() for one metric, with "nulls": how many scores were left out, over all sets and
 * seeds. */
json_t *estimate_metric(ScoreGrid grid, Metric metric);

/* [{"size", "images", "dice", "interval"}], by the share of a frame that its true mask covers. The
 * data sets' frames are pooled. Every class is listed, even one without frames. */
json_t *estimate_by_size(ScoreGrid grid);
