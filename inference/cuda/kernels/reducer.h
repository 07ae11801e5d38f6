/* The host's side of reduce.cu, for every kernel that reduces. */
#pragma once

#include "inference/cuda/kernel.h"
#include "inference/cuda/kernels/reduce.h"

typedef struct {
    Sweep first, second; /* the second is launched only if the first has several shards */
    int terms;
    bool folds;
    size_t pairs; /* their offset in the scratch */
} Reducer;

Reducer reducer_plan(Stage *stage, ReduceKind kind, size_t outer, size_t length, size_t inner);
void reducer_launch(const Reducer *reducer, const Call *call, Reducing what);
