/* ONNX files are Protocol Buffers, and writing one takes only three kinds of field: a number, a
 * float, and a run of bytes, which may be another message. The field numbers are those of
 * onnx.proto. */
#include "inference/onnx/onnx.h"

#include <assert.h>
#include <string.h>

#include "base/version.h"
#include "inference/passes/passes.h"

enum {
    IR_VERSION = 8,
    OPSET = 17
};
enum {
    WIRE_NUMBER = 0,
    WIRE_BYTES = 2,
    WIRE_FLOAT = 5
};
enum {
    ELEMENT_FLOAT = 1,
    ELEMENT_INT64 = 7
};
enum {
    KIND_FLOAT = 1,
    KIND_INTEGER = 2,
    KIND_TEXT = 3,
    KIND_GRAPH = 5,
    KIND_INTEGERS = 7
};

enum {
    MODEL_IR_VERSION = 1,
    MODEL_PRODUCER = 2,
    MODEL_PRODUCER_VERSION = 3,
    MODEL_GRAPH = 7,
    MODEL_OPSET = 8
};
enum {
    OPSET_VERSION = 2
};
enum {
    GRAPH_NODE = 1,
    GRAPH_NAME = 2,
    GRAPH_INITIALIZER = 5,
    GRAPH_INPUT = 11,
    GRAPH_OUTPUT = 12
};
enum {
    NODE_INPUT = 1,
    NODE_OUTPUT = 2,
    NODE_OPERATOR = 4,
    NODE_ATTRIBUTE = 5
};
enum {
    ATTRIBUTE_NAME = 1,
    ATTRIBUTE_FLOAT = 2,
    ATTRIBUTE_INTEGER = 3,
    ATTRIBUTE_TEXT = 4,
    ATTRIBUTE_GRAPH = 6,
    ATTRIBUTE_INTEGERS = 8,
    ATTRIBUTE_KIND = 20
};
enum {
    TENSOR_DIMENSION = 1,
    TENSOR_ELEMENT = 2,
    TENSOR_NAME = 8,
    TENSOR_DATA = 9
};
enum {
    VALUE_NAME = 1,
    VALUE_TYPE = 2
};
enum {
    TYPE_TENSOR = 1,
    TENSOR_TYPE_ELEMENT = 1,
    TENSOR_TYPE_SHAPE = 2,
    SHAPE_DIMENSION = 1
};
enum {
    DIMENSION_SIZE = 1,
    DIMENSION_NAME = 2
};

struct Onnx {
    Buffer graph;
    Buffer latest;      /* the operator that attributes go to, until the next one */
    const char **names; /* by value; NULL for one that goes by its number */
    size_t count;
    OnnxValue *value_of; /* by node index */
};

static void put_varint(Buffer *message, uint64_t value)
{
    do {
        uint8_t byte = (value & 0x7f) | (value > 0x7f ? 0x80 : 0);
        buffer_append(message, &byte, 1);
        value >>= 7;
    } while (value);
}

static void put_number(Buffer *message, int field, int64_t value)
{
    put_varint(message, field << 3 | WIRE_NUMBER);
    put_varint(message, value);
}

static void put_numbers(Buffer *message, int field, Integers values)
{
    for (size_t i = 0; i < values.count; i++)
        put_number(message, field, values.items[i]);
}

static void put_bytes(Buffer *message, int field, const void *data, size_t size)
{
    put_varint(message, field << 3 | WIRE_BYTES);
    put_varint(message, size);
    buffer_append(message, data, size);
}

static void put_text(Buffer *message, int field, const char *text)
{
    put_bytes(message, field, text, strlen(text));
}

/* Leaves the inner message empty. */
static void put_message(Buffer *message, int field, Buffer *inner)
{
    put_bytes(message, field, inner->data, inner->size);
    buffer_free(inner);
}

static OnnxValue new_value(Onnx *onnx, const char *name)
{
    APPEND(onnx->names, onnx->count) = name;
    return (OnnxValue)onnx->count - 1;
}

static void put_value(const Onnx *onnx, Buffer *message, int field, OnnxValue value)
{
    char numbered[16];
    snprintf(numbered, sizeof numbered, "t%d", value);
    put_text(message, field, onnx->names[value] ? onnx->names[value] : numbered);
}

static OnnxValue add_initializer(Onnx *onnx, Integers shape, int element, const void *data)
{
    size_t size = element == ELEMENT_FLOAT ? sizeof(float) : sizeof(int64_t);
    for (size_t i = 0; i < shape.count; i++)
        size *= shape.items[i];
    OnnxValue value = new_value(onnx, NULL);
    Buffer tensor = {0};
    put_numbers(&tensor, TENSOR_DIMENSION, shape);
    put_number(&tensor, TENSOR_ELEMENT, element);
    put_value(onnx, &tensor, TENSOR_NAME, value);
    put_bytes(&tensor, TENSOR_DATA, data, size);
    put_message(&onnx->graph, GRAPH_INITIALIZER, &tensor);
    return value;
}

OnnxValue onnx_floats(Onnx *onnx, Integers shape, const float *values)
{
    return add_initializer(onnx, shape, ELEMENT_FLOAT, values);
}

OnnxValue onnx_scalar(Onnx *onnx, float value)
{
    return onnx_floats(onnx, (Integers){0}, &value);
}

OnnxValue onnx_integers(Onnx *onnx, Integers values)
{
    return add_initializer(onnx, INTEGERS((int64_t)values.count), ELEMENT_INT64, values.items);
}

OnnxValue onnx_constant(Onnx *onnx, const Node *node, Shape reorder(Shape axes))
{
    Shape ours = node->shape, theirs = reorder(ours);
    float *values = xmalloc(node_bytes(node));
    for (size_t i = 0; i < shape_size(ours); i++) {
        Shape at = reorder(shape_position(ours, i));
        values[shape_offset(theirs, at.n, at.h, at.w, at.c)] = node->values[i];
    }
    OnnxValue value = onnx_floats(onnx, INTEGERS(theirs.n, theirs.h, theirs.w, theirs.c), values);
    free(values);
    return value;
}

static Shape channels_first(Shape axes)
{
    return (Shape){axes.n, axes.c, axes.h, axes.w};
}

/* Constants are written when first asked for, since a form may want them in another order. */
OnnxValue onnx_input(Onnx *onnx, const Node *node, int input)
{
    const Node *source = node->inputs[input];
    if (onnx->value_of[source->index] == ONNX_ABSENT)
        onnx->value_of[source->index] = onnx_constant(onnx, source, channels_first);
    return onnx->value_of[source->index];
}

static void finish_operator(Onnx *onnx)
{
    if (onnx->latest.size)
        put_message(&onnx->graph, GRAPH_NODE, &onnx->latest);
}

static OnnxValue add_operator(Onnx *onnx, const char *name, Integers inputs, OnnxValue result)
{
    finish_operator(onnx);
    for (size_t i = 0; i < inputs.count; i++)
        put_value(onnx, &onnx->latest, NODE_INPUT, (OnnxValue)inputs.items[i]);
    put_value(onnx, &onnx->latest, NODE_OUTPUT, result);
    put_text(&onnx->latest, NODE_OPERATOR, name);
    return result;
}

OnnxValue onnx_operator(Onnx *onnx, const char *name, Integers inputs)
{
    return add_operator(onnx, name, inputs, new_value(onnx, NULL));
}

static void add_attribute(Onnx *onnx, const char *name, int kind, Buffer *attribute)
{
    put_text(attribute, ATTRIBUTE_NAME, name);
    put_number(attribute, ATTRIBUTE_KIND, kind);
    put_message(&onnx->latest, NODE_ATTRIBUTE, attribute);
}

void onnx_set_float(Onnx *onnx, const char *name, float value)
{
    Buffer attribute = {0};
    put_varint(&attribute, ATTRIBUTE_FLOAT << 3 | WIRE_FLOAT);
    buffer_append(&attribute, &value, sizeof value);
    add_attribute(onnx, name, KIND_FLOAT, &attribute);
}

void onnx_set_integer(Onnx *onnx, const char *name, int64_t value)
{
    Buffer attribute = {0};
    put_number(&attribute, ATTRIBUTE_INTEGER, value);
    add_attribute(onnx, name, KIND_INTEGER, &attribute);
}

void onnx_set_integers(Onnx *onnx, const char *name, Integers values)
{
    Buffer attribute = {0};
    put_numbers(&attribute, ATTRIBUTE_INTEGERS, values);
    add_attribute(onnx, name, KIND_INTEGERS, &attribute);
}

void onnx_set_text(Onnx *onnx, const char *name, const char *text)
{
    Buffer attribute = {0};
    put_text(&attribute, ATTRIBUTE_TEXT, text);
    add_attribute(onnx, name, KIND_TEXT, &attribute);
}

OnnxValue onnx_reduce(Onnx *onnx, const char *name, OnnxValue x, Integers axes)
{
    OnnxValue result = ONNX(onnx, name, x);
    onnx_set_integers(onnx, "axes", axes);
    return result;
}

OnnxValue onnx_reshape(Onnx *onnx, OnnxValue x, Integers shape)
{
    return ONNX(onnx, "Reshape", x, onnx_integers(onnx, shape));
}

OnnxValue onnx_transpose(Onnx *onnx, OnnxValue x, Integers order)
{
    OnnxValue result = ONNX(onnx, "Transpose", x);
    onnx_set_integers(onnx, "perm", order);
    return result;
}

OnnxValue onnx_channels(Onnx *onnx, OnnxValue x, int first, int count)
{
    OnnxValue start = onnx_integers(onnx, INTEGERS(first));
    OnnxValue end = onnx_integers(onnx, INTEGERS(first + count));
    return ONNX(onnx, "Slice", x, start, end, onnx_integers(onnx, INTEGERS(1)));
}

OnnxValue onnx_for_each_frame(Onnx *onnx, OnnxValue x, OnnxValue like, Integers shape)
{
    OnnxValue frames = ONNX(onnx, "Shape", like);
    onnx_set_integer(onnx, "end", 1);
    OnnxValue sizes = ONNX(onnx, "Concat", frames, onnx_integers(onnx, shape));
    onnx_set_integer(onnx, "axis", 0);
    return ONNX(onnx, "Expand", x, sizes);
}

/* Declares an input or an output of the graph. Within a loop, the shape may be NULL. */
static OnnxValue declare_value(Onnx *onnx, int field, OnnxValue value, Buffer *shape)
{
    Buffer tensor = {0}, type = {0}, declaration = {0};
    put_number(&tensor, TENSOR_TYPE_ELEMENT, ELEMENT_FLOAT);
    if (shape)
        put_message(&tensor, TENSOR_TYPE_SHAPE, shape);
    put_message(&type, TYPE_TENSOR, &tensor);
    put_value(onnx, &declaration, VALUE_NAME, value);
    put_message(&declaration, VALUE_TYPE, &type);
    put_message(&onnx->graph, field, &declaration);
    return value;
}

/* One turn is a graph of its own, which becomes an attribute. */
static Buffer write_turn(Onnx *onnx, const Node *node, OnnxLoop loop)
{
    finish_operator(onnx);
    Buffer outer = onnx->graph, attribute = {0};
    onnx->graph = (Buffer){0};
    OnnxValue state = declare_value(onnx, GRAPH_INPUT, new_value(onnx, NULL), NULL);
    OnnxValue items[MAX_INPUTS];
    for (size_t i = 0; i < loop.count; i++)
        items[i] = declare_value(onnx, GRAPH_INPUT, new_value(onnx, NULL), NULL);
    OnnxValue result = loop.turn(onnx, node, items, &state);
    finish_operator(onnx);
    declare_value(onnx, GRAPH_OUTPUT, state, NULL);
    declare_value(onnx, GRAPH_OUTPUT, result, NULL);
    put_text(&onnx->graph, GRAPH_NAME, node->op->name);
    put_message(&attribute, ATTRIBUTE_GRAPH, &onnx->graph);
    onnx->graph = outer;
    return attribute;
}

OnnxValue onnx_loop(Onnx *onnx, const Node *node, OnnxLoop loop)
{
    const int64_t last_axis = 3;
    int64_t inputs[1 + MAX_INPUTS] = {loop.start}, axes[MAX_INPUTS], directions[MAX_INPUTS];
    for (size_t i = 0; i < loop.count; i++) {
        inputs[1 + i] = loop.sequences[i];
        axes[i] = last_axis;
        directions[i] = loop.backwards;
    }
    Buffer turn = write_turn(onnx, node, loop);
    onnx_operator(onnx, "Scan", (Integers){inputs, 1 + loop.count}); /* gives the last state */
    OnnxValue results = new_value(onnx, NULL);
    put_value(onnx, &onnx->latest, NODE_OUTPUT, results);
    add_attribute(onnx, "body", KIND_GRAPH, &turn);
    onnx_set_integer(onnx, "num_scan_inputs", (int64_t)loop.count);
    onnx_set_integers(onnx, "scan_input_axes", (Integers){axes, loop.count});
    onnx_set_integers(onnx, "scan_input_directions", (Integers){directions, loop.count});
    onnx_set_integers(onnx, "scan_output_axes", INTEGERS(last_axis));
    onnx_set_integers(onnx, "scan_output_directions", INTEGERS(loop.backwards));
    return results;
}

static OnnxValue declare(Onnx *onnx, int field, const char *name, Shape ours)
{
    Buffer dimension = {0}, shape = {0};
    put_text(&dimension, DIMENSION_NAME, "N");
    put_message(&shape, SHAPE_DIMENSION, &dimension);
    int sizes[] = {ours.c, ours.h, ours.w};
    for (size_t i = 0; i < COUNT_OF(sizes); i++) {
        put_number(&dimension, DIMENSION_SIZE, sizes[i]);
        put_message(&shape, SHAPE_DIMENSION, &dimension);
    }
    return declare_value(onnx, field, new_value(onnx, name), &shape);
}

static OnnxValue add_node(Onnx *onnx, const Node *node)
{
    OnnxValue result;
    if (node->op->onnx) {
        result = node->op->onnx(onnx, node);
    } else {
        assert(node->op->onnx_operator);
        int64_t inputs[MAX_INPUTS];
        int count = 0;
        for (; count < ADDEND && node->inputs[count]; count++)
            inputs[count] = onnx_input(onnx, node, count);
        result = onnx_operator(onnx, node->op->onnx_operator, (Integers){inputs, count});
    }
    return node->rectify ? ONNX(onnx, "Relu", result) : result;
}

void onnx_export(Graph *graph, const char *name, Buffer *file)
{
    graph_fold(graph, node_evaluate);
    Onnx onnx = {.value_of = xcalloc(graph->count, sizeof *onnx.value_of)};
    new_value(&onnx, ""); /* ONNX_ABSENT */

    for (size_t i = 0; i < graph->count; i++) {
        const Node *node = graph->nodes[i];
        if (node->op == &input_op)
            onnx.value_of[i] = declare(&onnx, GRAPH_INPUT, node->name, node->shape);
        else if (!node_is_leaf(node))
            onnx.value_of[i] = add_node(&onnx, node);
    }
    for (size_t i = 0; i < graph->output_count; i++) {
        Output output = graph->outputs[i];
        OnnxValue named = declare(&onnx, GRAPH_OUTPUT, output.name, output.node->shape);
        add_operator(&onnx, "Identity", INTEGERS(onnx.value_of[output.node->index]), named);
    }
    finish_operator(&onnx);
    put_text(&onnx.graph, GRAPH_NAME, name);

    Buffer opset = {0};
    put_number(&opset, OPSET_VERSION, OPSET);
    put_number(file, MODEL_IR_VERSION, IR_VERSION);
    put_text(file, MODEL_PRODUCER, "polypd");
    put_text(file, MODEL_PRODUCER_VERSION, POLYPD_VERSION);
    put_message(file, MODEL_OPSET, &opset);
    put_message(file, MODEL_GRAPH, &onnx.graph);
    free(onnx.names);
    free(onnx.value_of);
    graph_free(graph);
}
