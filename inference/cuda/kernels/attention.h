/* Attention without tensor cores: for fp32, for a T4, and for whatever cuDNN has no engine for.
 * inference/ops/attention.c has the formulas.
 *
 * A block owns TILE queries of one head, or for the keys' and values' gradients TILE keys, and
 * walks through the other side a tile at a time. So P never exists beyond one tile of it. */
#pragma once

#include "inference/cuda/kernels/view.h"

enum {
    TILE = 64 /* rows, and channels: a larger head is cut into pieces, each with its own blocks */
};

/* Within a tensor, a row for each pixel of each frame, with head after head. */
typedef struct {
    View view;
    int first, stride, count;
} HeadRows;

typedef struct {
    HeadRows q, k, v, y;
    HeadRows dq, dk, dv, dy;

    /* These have a value for each query, as [frames, heads, queries]. */
    View log_totals; /* of the exponentials of its scores; optional on the way forward */
    View expected;   /* sum(P dP), which the queries' gradient leaves for the keys' */

    int heads, size;
    float scale;
} AttentionArguments;

/* Each is built again for a head whose size is no multiple of QUAD, since one kernel for both would
 * run out of registers. */
#define DECLARE_WIDTHS(kernel)                  \
    DECLARE_KERNEL(kernel, AttentionArguments); \
    DECLARE_KERNEL(odd_##kernel, AttentionArguments)

DECLARE_WIDTHS(attention_kernel);
DECLARE_WIDTHS(query_gradient_kernel);
DECLARE_WIDTHS(key_value_gradient_kernel);
