/* What the host and the kernels both know. This and every other header of this folder is read by
 * the C compiler and by nvcc. */
#pragma once

#include "inference/graph/element.h"
#include "inference/graph/shape.h"

enum {
    BLOCK = 256, /* threads, in every kernel */
    WARP = 32,   /* of those, which can exchange values directly */
    QUAD = 4,    /* values that a thread moves at once, where the channels allow */

    CHANNEL_MULTIPLE = 8, /* 16 bytes of a 16-bit map, which is what tensor cores load */
};

/* A tensor on the card. Its type is known only at run time, which costs a kernel one branch that
 * all threads take alike, and spares it a copy for each mixture of types. */
typedef struct {
    void *data; /* NULL for an input that is left out */
    ElementType type;
} View;

/* The two blocks of memory in which a run finds its tensors. */
typedef struct {
    char *leaves, *workspace;
} Memory;

/* A view that holds for any workspace. */
typedef struct {
    size_t offset;
    ElementType type;
    bool is_leaf;
} Spot;

/* Where a result goes, by way of what was fused into its node. */
typedef struct {
    View out, addend;
    bool rectify;
} Sink;

/* Declares a kernel, which takes one struct. The tests' host shim has a form of its own. */
#if defined(__CUDACC__)
#define DECLARE_KERNEL(name, Arguments) typedef Arguments name##_arguments
#elif !defined(DECLARE_KERNEL)
#define DECLARE_KERNEL(name, Arguments) \
    typedef Arguments name##_arguments; \
    void name(Arguments arguments)
#endif
