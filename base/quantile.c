#include "base/quantile.h"

#include <math.h>
#include <stdlib.h>

#include "base/numbers.h"

static int compare_doubles(const void *left, const void *right)
{
    double a = *(const double *)left, b = *(const double *)right;
    return (a > b) - (a < b);
}

void sort_doubles(double *values, size_t count)
{
    if (count > 0)
        qsort(values, count, sizeof *values, compare_doubles);
}

double quantile(const double *sorted, size_t count, double share)
{
    if (count == 0)
        return NAN;
    double position = share * (double)(count - 1);
    size_t below = (size_t)position, above = min_size(below + 1, count - 1);
    return sorted[below] + (position - (double)below) * (sorted[above] - sorted[below]);
}
