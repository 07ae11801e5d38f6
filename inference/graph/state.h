/* What outlives a run: parameters, running statistics and the optimiser's moments.
 *
 * State is named, always fp32, and kept outside any plan, so that plans which differ in mode,
 * batch size, precision or threads all see the same values. */
#pragma once

#include "inference/graph/shape.h"

typedef enum {
    ROLE_WEIGHT,    /* trained, with weight decay */
    ROLE_OFFSET,    /* trained, without: biases, gains, and the scale and shift of norms */
    ROLE_STATISTIC, /* gathered while training */
    ROLE_OPTIMIZER, /* needed to go on training, but no part of the model */
} TensorRole;

typedef struct {
    char *name;
    Shape shape;
    TensorRole role;
    float *values;
    int layer; /* in a trunk, counted from its input; lower layers may learn more slowly */
} Tensor;

/* A zeroed State is empty and ready. Tensors keep their order and their addresses. */
typedef struct {
    Tensor **tensors;
    size_t count;
} State;

static inline bool tensor_is_trained(const Tensor *tensor)
{
    return tensor->role == ROLE_WEIGHT || tensor->role == ROLE_OFFSET;
}

/* NULL if there is none of that name. */
Tensor *state_find(const State *state, const char *name);

/* The name must be new. The values start at zero. */
Tensor *state_add(State *state, const char *name, Shape shape, TensorRole role);

size_t state_bytes(const State *state);

/* Likewise, but the values are unset, and take no memory until they are written. */
Tensor *state_reserve(State *state, const char *name, Shape shape, TensorRole role);

void state_free(State *state);
