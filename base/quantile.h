/* Medians and percentiles. */
#pragma once

#include <stddef.h>

/* From the least. None may be NaN. */
void sort_doubles(double *values, size_t count);

/* Interpolated linearly between the two nearest values; NaN if there are none. */
double quantile(const double *sorted, size_t count, double share);
