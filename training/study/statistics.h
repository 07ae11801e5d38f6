/* Means, and how far they can be trusted. A NaN is a missing score, and is left out throughout. */
#pragma once

#include <stddef.h>

typedef struct {
    size_t count;     /* of the values that are not NaN */
    double mean;      /* NaN without any */
    double deviation; /* of a sample, over count - 1; NaN without two */
} Moments;

Moments moments_of(const double *values, size_t count);

/* One metric on one data set, for each of the models that differ only in their seed. */
typedef struct {
    double *values; /* [seeds, frames] */
    size_t seeds, frames;
} ScoreTable;

/* One seed's score: the mean over the tables of its mean over their frames. */
double seed_mean(const ScoreTable *tables, size_t count, size_t seed);

/* One frame's score: its mean over the seeds. */
double frame_mean(const ScoreTable *table, size_t frame);

typedef struct {
    double low, high;
} Interval;

/* The 95% percentile bootstrap of the mean over seeds of seed_mean(). A resample draws the seeds
 * anew, and each table's frames, so the interval holds the luck of both. The same scores always
 * give the same interval. It is NaN unless some table has two frames with a score. */
Interval bootstrap_interval(const ScoreTable *tables, size_t count);
