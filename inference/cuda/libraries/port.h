/* How a node's tensors reach a library. Our kernels take any mixture of types, but a library wants
 * one, and perhaps another order. A constant is converted once, and anything else in the scratch at
 * each call. */
#pragma once

#include "inference/cuda/kernel.h"

enum {
    BIAS = 2 /* a convolution's input */
};

typedef enum {
    AS_STORED,
    CHANNELS_FIRST, /* weights as [out, height, width, in] */
} Order;

typedef struct {
    int input; /* of the node */
    ElementType type;
    Order order;

    void *resident;  /* the converted constant */
    bool in_scratch; /* at `offset` */
    size_t offset;
} Port;

/* Whether it is the shape of a map's mean and maximum, or of less. */
static inline bool is_pooled(Shape shape)
{
    return shape.h == 1 && shape.w <= 2;
}

/* Whether the node is a convolution, or a gradient of one, that the libraries do well: a dense one
 * on maps, with channels that fill the loads of tensor cores, or else a patch embedding. */
bool suits_libraries(const Node *node);

/* Whether it is such a one, and 1x1 at that. */
bool is_matrix_product(const Node *node);

/* The type to multiply in: 16 bits, if either factor or the result is stored so. */
ElementType factor_type(const Node *node);

Port port_open(Stage *stage, int input, ElementType type, Order order);

/* Enqueues the conversion, if there is one. NULL for an input that is left out. */
void *port_read(const Port *port, const Call *call);

/* Enqueues the step from a library's bare result to the node's: bias, addend, ReLU and type. */
void finish_result(const Call *call, View bare, Order order);
