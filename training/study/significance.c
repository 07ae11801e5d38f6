#include "training/study/significance.h"

#include <math.h>

#include "base/memory.h"
#include "training/study/statistics.h"

enum {
    MOST_EXACT_RANKS = 50,
    FRACTION_TERMS = 2000, /* it converges in about the root of the degrees of freedom */
};

/* The regularised incomplete beta function, by its continued fraction from the last term up. */
static double incomplete_beta(double x, double a, double b)
{
    if (x > (a + 1) / (a + b + 2))
        return 1 - incomplete_beta(1 - x, b, a);
    double fraction = 1;
    for (int m = FRACTION_TERMS; m >= 0; m--) {
        double odd = -(a + m) * (a + b + m) * x / ((a + 2 * m) * (a + 2 * m + 1));
        fraction = 1 + odd / fraction;
        if (m > 0)
            fraction = 1 + m * (b - m) * x / ((a + 2 * m - 1) * (a + 2 * m)) / fraction;
    }
    double log_beta = lgamma(a) + lgamma(b) - lgamma(a + b);
    return exp(a * log(x) + b * log1p(-x) - log_beta) / (a * fraction);
}

double paired_t_test(const double *differences, size_t count)
{
    Moments moments = moments_of(differences, count);
    if (moments.count < 2)
        return NAN;
    if (moments.mean == 0)
        return 1;
    double freedom = (double)moments.count - 1;
    double t = moments.mean / moments.deviation * sqrt((double)moments.count);
    return incomplete_beta(freedom / (freedom + t * t), freedom / 2, 0.5);
}

static int compare_magnitudes(const void *left, const void *right)
{
    double a = fabs(*(const double *)left), b = fabs(*(const double *)right);
    return (a > b) - (a < b);
}

/* Ranks are doubled, so that the average of tied ones is whole too. */
typedef struct {
    size_t *ranks;
    size_t count;
    size_t total, positive; /* the sum of them all, and of those of the positive differences */
} Ranking;

static Ranking rank_differences(const double *differences, size_t count)
{
    double *sorted = xcalloc(count, sizeof *sorted);
    Ranking ranking = {xcalloc(count, sizeof(size_t))};
    for (size_t i = 0; i < count; i++)
        if (fabs(differences[i]) > 0)
            sorted[ranking.count++] = differences[i];
    qsort(sorted, ranking.count, sizeof *sorted, compare_magnitudes);

    for (size_t first = 0, end = 0; first < ranking.count; first = end) {
        while (end < ranking.count && fabs(sorted[end]) == fabs(sorted[first]))
            end++;
        for (size_t i = first; i < end; i++) {
            ranking.ranks[i] = first + 1 + end;
            ranking.total += ranking.ranks[i];
            ranking.positive += sorted[i] > 0 ? ranking.ranks[i] : 0;
        }
    }
    free(sorted);
    return ranking;
}

/* The chance that ranks picked by coin tosses sum to no more than `sum`. */
static double exact_tail(const Ranking *ranking, size_t sum)
{
    double *ways = xcalloc(sum + 1, sizeof *ways), all_ways = 0;
    ways[0] = 1;
    for (size_t i = 0; i < ranking->count; i++)
        for (size_t total = sum; total >= ranking->ranks[i]; total--)
            ways[total] += ways[total - ranking->ranks[i]];
    for (size_t total = 0; total <= sum; total++)
        all_ways += ways[total];
    free(ways);
    return ldexp(all_ways, -(int)ranking->count);
}

static double normal_tail(const Ranking *ranking, size_t sum)
{
    double variance = 0;
    for (size_t i = 0; i < ranking->count; i++)
        variance += (double)ranking->ranks[i] * (double)ranking->ranks[i] / 4;
    return erfc(((double)ranking->total / 2 - (double)sum) / sqrt(2 * variance)) / 2;
}

double wilcoxon_test(const double *differences, size_t count)
{
    if (moments_of(differences, count).count < 2)
        return NAN;
    Ranking ranking = rank_differences(differences, count);
    size_t negative = ranking.total - ranking.positive;
    size_t lesser = negative < ranking.positive ? negative : ranking.positive;
    double tail = (ranking.count <= MOST_EXACT_RANKS ? exact_tail : normal_tail)(&ranking, lesser);
    free(ranking.ranks);
    return fmin(2 * tail, 1);
}

static int compare_targets(const void *left, const void *right)
{
    return compare_magnitudes(*(double *const *)left, *(double *const *)right);
}

void holm_adjust(double *p_values, size_t count)
{
    double **order = xcalloc(count, sizeof *order), highest = 0;
    size_t tests = 0;
    for (size_t i = 0; i < count; i++)
        if (!isnan(p_values[i]))
            order[tests++] = &p_values[i];
    qsort(order, tests, sizeof *order, compare_targets);
    for (size_t i = 0; i < tests; i++) {
        highest = fmax(highest, *order[i] * (double)(tests - i));
        *order[i] = fmin(highest, 1);
    }
    free(order);
}
