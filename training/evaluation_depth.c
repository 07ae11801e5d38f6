#include "training/evaluation_depth.h"

#include <assert.h>
#include <math.h>

#include "base/numbers.h"

static const float DELTA = 1.25f;

/* A fitted depth can fall to zero or below, where ratios and logarithms mean nothing. It is raised
 * to this share of the frame's mean true depth. */
static const double NEAREST_SHARE = 1e-3;

typedef struct {
    size_t known;
    double mean_predicted, mean_truth, scale;
} Fit;

/* In two passes, so that a prediction far from zero loses no precision. */
static Fit fit_line(const float *predicted, const float *truth, size_t count)
{
    Fit fit = {0};
    for (size_t i = 0; i < count; i++) {
        if (truth[i] > 0) {
            fit.known++;
            fit.mean_predicted += predicted[i];
            fit.mean_truth += truth[i];
        }
    }
    fit.mean_predicted /= (double)fit.known;
    fit.mean_truth /= (double)fit.known;

    double covariance = 0, variance = 0;
    for (size_t i = 0; i < count; i++) {
        if (truth[i] > 0) {
            double deviation = predicted[i] - fit.mean_predicted;
            covariance += deviation * (truth[i] - fit.mean_truth);
            variance += deviation * deviation;
        }
    }
    fit.scale = variance > 0 ? covariance / variance : 0;
    return fit;
}

double depth_score(const Map *predicted, const Map *truth, double metrics[METRIC_COUNT])
{
    assert(size_equal(predicted->size, truth->size));
    size_t count = size_pixels(truth->size);
    Fit fit = fit_line(predicted->values, truth->values, count);
    float nearest = (float)(NEAREST_SHARE * fit.mean_truth);

    double sums[METRIC_COUNT] = {0};
    for (size_t i = 0; i < count; i++) {
        float real = truth->values[i];
        if (real <= 0)
            continue;
        double fitted = fit.mean_truth + fit.scale * (predicted->values[i] - fit.mean_predicted);
        float depth = max_float((float)fitted, nearest);
        float ratio = max_float(depth, real) / min_float(depth, real);
        double difference = depth - real;
        sums[METRIC_DELTA1] += ratio < DELTA;
        sums[METRIC_DELTA2] += ratio < DELTA * DELTA;
        sums[METRIC_DELTA3] += ratio < DELTA * DELTA * DELTA;
        sums[METRIC_ABS_REL] += fabs(difference) / real;
        sums[METRIC_RMSE] += difference * difference;
        sums[METRIC_LOG10] += logf(ratio) * M_LOG10E;
    }
    for (Metric metric = FIRST_DEPTH_METRIC; metric < METRIC_COUNT; metric++)
        metrics[metric] = sums[metric] / (double)fit.known;
    metrics[METRIC_RMSE] = sqrt(metrics[METRIC_RMSE]);
    return fit.scale;
}
