/* How a tensor's values are stored. Graphs are written in floats and bytes; a back end may choose
 * to keep some of their floats in 16 bits. */
#pragma once

#include <stddef.h>

typedef enum {
    TYPE_FLOAT,
    TYPE_BYTE,
    TYPE_BF16,
    TYPE_FP16,
} ElementType;

static inline size_t element_size(ElementType type)
{
    return type == TYPE_FLOAT ? 4 : type == TYPE_BYTE ? 1 : 2;
}
