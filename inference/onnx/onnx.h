/* A graph as an ONNX model (opset 17), and the calls with which each op writes its own form.
 *
 * Tensors keep four axes but take ONNX's order, [n, c, h, w], and any batch size. An input of bytes
 * becomes floats in 0..1. */
#pragma once

#include <stdint.h>

#include "base/buffer.h"
#include "inference/graph/op.h"

/* Takes the graph, which must have been built for a batch of one. */
void onnx_export(Graph *graph, const char *name, Buffer *file);

typedef struct {
    const int64_t *items;
    size_t count;
} Integers;

#define INTEGERS(...) ((Integers){(int64_t[]){__VA_ARGS__}, COUNT_OF(((int64_t[]){__VA_ARGS__}))})

/* An optional input that is left out. */
enum {
    ONNX_ABSENT = 0
};

/* The value of one of the node's inputs. */
OnnxValue onnx_input(Onnx *onnx, const Node *node, int input);

OnnxValue onnx_floats(Onnx *onnx, Integers shape, const float *values);
OnnxValue onnx_scalar(Onnx *onnx, float value);
OnnxValue onnx_integers(Onnx *onnx, Integers values);

/* A constant node's values, with its four axes in the order that `reorder` gives them. */
OnnxValue onnx_constant(Onnx *onnx, const Node *node, Shape reorder(Shape axes));

OnnxValue onnx_operator(Onnx *onnx, const char *name, Integers inputs);
#define ONNX(onnx, name, ...) onnx_operator(onnx, name, INTEGERS(__VA_ARGS__))

/* Attributes of the latest operator. */
void onnx_set_float(Onnx *onnx, const char *name, float value);
void onnx_set_integer(Onnx *onnx, const char *name, int64_t value);
void onnx_set_integers(Onnx *onnx, const char *name, Integers values);
void onnx_set_text(Onnx *onnx, const char *name, const char *text);

/* Shorthands for operators that many forms need. */
OnnxValue onnx_reduce(Onnx *onnx, const char *name, OnnxValue x, Integers axes);
OnnxValue onnx_reshape(Onnx *onnx, OnnxValue x, Integers shape);
OnnxValue onnx_transpose(Onnx *onnx, OnnxValue x, Integers order);
OnnxValue onnx_channels(Onnx *onnx, OnnxValue x, int first, int count);

/* Repeats x to fill as many frames as `like` has, each of that shape. */
OnnxValue onnx_for_each_frame(Onnx *onnx, OnnxValue x, OnnxValue like, Integers shape);

/* A loop along the last of the four axes of some sequences. */
typedef struct {
    /* Emits one turn: from an item of each sequence to one of the result, and to a new state. */
    OnnxValue (*turn)(Onnx *onnx, const Node *node, const OnnxValue items[], OnnxValue *state);
    OnnxValue start; /* of the state */
    const OnnxValue *sequences;
    size_t count; /* at most MAX_INPUTS */
    bool backwards;
} OnnxLoop;

OnnxValue onnx_loop(Onnx *onnx, const Node *node, OnnxLoop loop);
