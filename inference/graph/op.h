/* An op is one record. It says what the op means; back ends attach kernels that say how. */
#pragma once

#include "inference/graph/graph.h"

typedef struct Onnx Onnx;
typedef int OnnxValue;

/* The values of a node's inputs. An input of TYPE_BYTE is cast by its reader. */
typedef const float *const Operands[MAX_INPUTS];

struct Op {
    const char *name;

    /* Checks the inputs' shapes and gives the result's. */
    Shape (*shape)(const Node *node);

    /* The definition: one element of the result, by the slow and obvious way. */
    double (*reference)(const Node *node, Operands in, Shape at);

    /* Emits the gradient of every input that has one; pruning drops those that nobody wants.
     * Without this rule, no gradient flows through the op. */
    void (*gradient)(Node *node, Node *dy, Node *dx[]);

    /* The ONNX operator that takes the same inputs, or else a function that emits several. Ops that
     * only training uses have neither. */
    const char *onnx_operator;
    OnnxValue (*onnx)(Onnx *onnx, const Node *node);

    double (*multiply_adds)(const Node *node);

    bool pointwise;    /* reads only the same element of like-shaped inputs, so may overwrite one */
    bool fuses_addend; /* its kernels honour inputs[ADDEND] */
    bool fuses_relu;   /* its kernels honour `rectify` */
    bool writes_state; /* the result replaces its first input, which is state */
};

extern const Op input_op, constant_op, state_op;

static inline bool node_is_leaf(const Node *node)
{
    return !node->inputs[0];
}

/* Fills `out` from the op's reference, with whatever was fused into the node. */
void node_evaluate(const Node *node, Operands in, float *out);

/* The shape rule of ops whose result is shaped like their first input. */
Shape same_shape(const Node *node);
