/* Whether paired differences could be chance. Every p-value is two-sided, and a difference that is
 * NaN is left out. */
#pragma once

#include <stddef.h>

/* Student's t. NaN with fewer than two differences, and 1 if all are 0. */
double paired_t_test(const double *differences, size_t count);

/* Wilcoxon's signed ranks, without the zeros and with tied ranks averaged. It is exact for up to 50
 * differences, and beyond that uses the normal curve with no correction for continuity. */
double wilcoxon_test(const double *differences, size_t count);

/* Holm's correction for having made all of these tests, in place. A NaN counts as no test. */
void holm_adjust(double *p_values, size_t count);
