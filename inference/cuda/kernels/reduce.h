/* Every reduction is one kernel over [outer, length, inner]. It gathers a pair of values for each
 * column, and its kind says what the terms are, how they combine, and what becomes of the pair. */
#pragma once

#include "inference/cuda/kernels/norm.h"

typedef enum {
    REDUCE_SUM,           /* of x, or of x times `other` */
    REDUCE_MEAN_MAX,      /* gives [outer, 2, inner] */
    REDUCE_TIES,          /* how often x equals its maximum; `other` is the result above */
    REDUCE_EXTREMES,      /* gives [outer, 2, inner]: the largest -x, and the largest x */
    REDUCE_MOMENTS,       /* gives [2, inner] */
    REDUCE_NORM_GRADIENT, /* gives [2, inner]; `other` is the gradient of the norm's result */
} ReduceKind;

typedef struct {
    ReduceKind kind;
    View x, other;
    Norm norm;
    View out;
} Reducing;

/* How one launch shares out its work. A column's `team` of threads lies `across` apart. */
typedef struct {
    int outer, length, inner;
    int width;
    int shards;       /* pieces of the length, each with a result of its own */
    int across, team; /* powers of two, whose product divides BLOCK */
} Sweep;

typedef struct {
    Reducing what;
    Sweep sweep;
    int terms;       /* in each column, over all shards */
    bool folds;      /* a quad's lanes are four pieces of one row, and are combined at the end */
    View from_pairs; /* the shards' results, in place of x, for a second launch */
    View to_pairs;   /* where they go, in place of the result, for the first of two */
} ReduceArguments;

/* It is built once for each kind, so that the light ones need few registers. */
#define REDUCE_KINDS(KIND)                 \
    KIND(REDUCE_SUM, sum_kernel)           \
    KIND(REDUCE_MEAN_MAX, mean_max_kernel) \
    KIND(REDUCE_TIES, ties_kernel)         \
    KIND(REDUCE_EXTREMES, extremes_kernel) \
    KIND(REDUCE_MOMENTS, moments_kernel)   \
    KIND(REDUCE_NORM_GRADIENT, norm_sums_kernel)

#define DECLARE_KIND(kind, kernel) DECLARE_KERNEL(kernel, ReduceArguments);
REDUCE_KINDS(DECLARE_KIND)

typedef struct {
    View x, pooled, dy, ties;
    Sink sink;
    int size, length, inner, width;
} MeanMaxGradientArguments;

DECLARE_KERNEL(mean_max_gradient_kernel, MeanMaxGradientArguments);
