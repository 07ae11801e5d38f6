/* A graph of cuDNN's operations as it is written, and what its slots must later be given. */
#pragma once

#include "inference/cuda/libraries/descriptors.h"
#include "inference/cuda/libraries/trial.h"
#include "inference/graph/element.h"

enum {
    AXIS_COUNT = 4,
    MAX_OPERATIONS = 17, /* attention's gradient */
};

/* A tensor, as cuDNN sees it. */
typedef struct {
    int64_t sizes[AXIS_COUNT], strides[AXIS_COUNT];
    ElementType type;
} Extent;

typedef struct {
    Pool pool;
    Descriptor operations[MAX_OPERATIONS];
    int count, virtual_count;
    size_t bytes[SLOTS];  /* that a slot's tensor reaches over; 0 if it has none on the card */
    float scalars[SLOTS]; /* these are passed by value, and are never 0 */
} Draft;

Descriptor draft_tensor(Draft *draft, Slot slot, Extent extent);
Descriptor draft_scalar(Draft *draft, Slot slot, float value);

/* What passes between operations, and is never stored. */
Descriptor draft_virtual(Draft *draft, Extent extent);

/* Finalizes the operation, and adds it. */
void draft_add(Draft *draft, Descriptor operation);

/* Returns the result. The operand is NULL for a function of x alone. */
Descriptor draft_pointwise(Draft *draft, cudnnPointwiseMode_t mode, Descriptor x,
                           Descriptor operand, Descriptor result);

/* The type that every operation computes in. */
void draft_set_fp32(Draft *draft, Descriptor descriptor, cudnnBackendAttributeName_t name);
