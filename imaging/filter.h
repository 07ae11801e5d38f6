/* Resampling along one axis.
 *
 * One filter both shrinks and enlarges. A target pixel is the mean of the source over a box around
 * its centre, as wide as the target pixel or as a source pixel, whichever is more. The first is
 * area averaging, and the second comes out as bilinear interpolation. */
#pragma once

#include <stddef.h>

/* Target pixel i is the weighted sum of `taps` source pixels from first[i] on. */
typedef struct {
    int count, taps;
    int *first;
    float *weights; /* [count, taps] */
    int start, end; /* the source pixels that are read at all */
} Filter;

/* Spreads `count` target pixels over `length` source pixels, from `offset` on. */
Filter filter_create(int source_count, double offset, double length, int count);
void filter_free(Filter *filter);

static inline const float *filter_weights(const Filter *filter, int i)
{
    return filter->weights + (size_t)i * filter->taps;
}
