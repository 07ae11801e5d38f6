/* The card's memory as the libraries' stand-ins see it. They compute on packed floats. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "inference/graph/element.h"

enum {
    AXES = 4
};

typedef struct {
    void *data; /* on the card */
    ElementType type;
    int64_t sizes[AXES],
        strides[AXES]; /* in elements; the last axis is the innermost when packed */
} Strided;

size_t strided_count(const Strided *tensor);

/* Ends the process unless the tensor is so aligned, and lies in one of this card's allocations. */
void strided_check(const Strided *tensor, size_t alignment, const char *name);

bool strided_overlap(const Strided *a, const Strided *b);

/* The caller frees the result. */
float *strided_read(const Strided *tensor);
void strided_write(const Strided *tensor, const float *values);

/* A workspace, as a tensor. */
Strided strided_bytes(void *data, size_t size);

/* Fills a workspace with NaN, so that whatever else was kept there is lost. */
void strided_spoil(const Strided *bytes);

/* Whether STAND_IN_REFUSE names this. */
bool told_to_refuse(const char *what);
