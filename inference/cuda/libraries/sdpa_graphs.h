/* Attention and its gradient as cuDNN's graphs, which it calls scaled dot-product attention. */
#pragma once

#include "inference/cuda/libraries/draft.h"
#include "inference/ops/ops.h"

typedef struct {
    Attention attention;
    int frames;
    ElementType type;
    bool is_gradient, has_log_totals;
} Sdpa;

void sdpa_describe(const Sdpa *sdpa, Draft *draft);
