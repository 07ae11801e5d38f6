#include "training/study/statistics.h"

#include "base/memory.h"
#include "base/quantile.h"
#include "base/random.h"

enum {
    RESAMPLES = 10000
};

typedef struct {
    double sum;
    size_t count;
} Average;

static void average_add(Average *average, double value)
{
    if (!isnan(value)) {
        average->sum += value;
        average->count++;
    }
}

static double average_value(Average average)
{
    return average.count > 0 ? average.sum / (double)average.count : NAN;
}

Moments moments_of(const double *values, size_t count)
{
    Average average = {0}, squares = {0};
    for (size_t i = 0; i < count; i++)
        average_add(&average, values[i]);
    double mean = average_value(average);
    for (size_t i = 0; i < count; i++)
        average_add(&squares, (values[i] - mean) * (values[i] - mean));
    double variance = average.count > 1 ? squares.sum / (double)(average.count - 1) : NAN;
    return (Moments){average.count, mean, sqrt(variance)};
}

double seed_mean(const ScoreTable *tables, size_t count, size_t seed)
{
    Average average = {0};
    for (const ScoreTable *table = tables; table < tables + count; table++)
        average_add(&average, moments_of(table->values + seed * table->frames, table->frames).mean);
    return average_value(average);
}

double frame_mean(const ScoreTable *table, size_t frame)
{
    Average average = {0};
    for (size_t seed = 0; seed < table->seeds; seed++)
        average_add(&average, table->values[seed * table->frames + frame]);
    return average_value(average);
}

/* It draws from a copy of the stream, so that every seed can be given the same frames. */
static double resample_frames(const double *values, size_t frames, Random random)
{
    Average average = {0};
    for (size_t i = 0; i < frames; i++)
        average_add(&average, values[random_below(&random, (int)frames)]);
    return average_value(average);
}

static double resample(const ScoreTable *tables, size_t count, uint64_t number)
{
    Random seeds = {random_derive(number, count)};
    Average over_seeds = {0};
    for (size_t draw = 0; draw < tables->seeds; draw++) {
        size_t seed = random_below(&seeds, (int)tables->seeds);
        Average over_tables = {0};
        for (size_t i = 0; i < count; i++) {
            size_t frames = tables[i].frames;
            average_add(&over_tables, resample_frames(tables[i].values + seed * frames, frames,
                                                      (Random){random_derive(number, i)}));
        }
        average_add(&over_seeds, average_value(over_tables));
    }
    return average_value(over_seeds);
}

static bool has_two_scores(const ScoreTable *table)
{
    size_t scored = 0;
    for (size_t frame = 0; frame < table->frames; frame++)
        scored += !isnan(frame_mean(table, frame));
    return scored >= 2;
}

Interval bootstrap_interval(const ScoreTable *tables, size_t count)
{
    bool can_vary = false;
    for (size_t i = 0; i < count; i++)
        can_vary |= has_two_scores(&tables[i]);
    if (!can_vary)
        return (Interval){NAN, NAN};

    double *means = xcalloc(RESAMPLES, sizeof *means);
    size_t kept = 0;
    for (uint64_t number = 0; number < RESAMPLES; number++) {
        means[kept] = resample(tables, count, number);
        kept += !isnan(means[kept]);
    }
    sort_doubles(means, kept);
    Interval interval = {quantile(means, kept, 0.025), quantile(means, kept, 0.975)};
    free(means);
    return interval;
}
