/* Ops that move values and change none: taking a box out of a tensor, putting one back among zeros,
 * joining tensors, and laying the same values out on another grid. */
#include <assert.h>

#include "inference/onnx/onnx.h"
#include "inference/ops/ops.h"

static Node *boxed(const Op *op, Node *x, Shape corner, Shape result)
{
    Placement placement = {corner, result};
    Node node = {.op = op, .parameters = &placement, .inputs = {x}};
    return graph_add(x->graph, node, sizeof placement);
}

static Shape corner_of(const Node *node)
{
    return ((const Placement *)node->parameters)->corner;
}

static Shape placed_shape(const Node *node)
{
    return ((const Placement *)node->parameters)->result;
}

static double crop_reference(const Node *node, Operands in, Shape at)
{
    Shape corner = corner_of(node);
    return in[0][shape_offset(node->inputs[0]->shape, at.n, at.h + corner.h, at.w + corner.w,
                              at.c + corner.c)];
}

static void crop_gradient(Node *node, Node *dy, Node *dx[])
{
    dx[0] = boxed(&pad_op, dy, corner_of(node), node->inputs[0]->shape);
}

static OnnxValue crop_onnx(Onnx *onnx, const Node *node)
{
    Shape first = corner_of(node), size = node->shape;
    OnnxValue starts = onnx_integers(onnx, INTEGERS(first.c, first.h, first.w));
    OnnxValue ends =
        onnx_integers(onnx, INTEGERS(first.c + size.c, first.h + size.h, first.w + size.w));
    OnnxValue axes = onnx_integers(onnx, INTEGERS(1, 2, 3));
    return ONNX(onnx, "Slice", onnx_input(onnx, node, 0), starts, ends, axes);
}

const Op crop_op = {"crop", placed_shape, crop_reference, crop_gradient, .onnx = crop_onnx};

Node *op_crop(Node *x, Shape corner, Shape shape)
{
    Shape whole = x->shape;
    assert(corner.n == 0 && shape.n == whole.n && corner.h + shape.h <= whole.h);
    assert(corner.w + shape.w <= whole.w && corner.c + shape.c <= whole.c);
    return boxed(&crop_op, x, corner, shape);
}

Node *op_channels(Node *x, int first, int count)
{
    return op_crop(x, (Shape){.c = first}, (Shape){x->shape.n, x->shape.h, x->shape.w, count});
}

static double pad_reference(const Node *node, Operands in, Shape at)
{
    Shape corner = corner_of(node), box = node->inputs[0]->shape;
    int y = at.h - corner.h, x = at.w - corner.w, c = at.c - corner.c;
    bool inside = y >= 0 && y < box.h && x >= 0 && x < box.w && c >= 0 && c < box.c;
    return inside ? in[0][shape_offset(box, at.n, y, x, c)] : 0;
}

const Op pad_op = {"pad", placed_shape, pad_reference, .fuses_addend = true};

static JoinAxis axis_of(const Node *join)
{
    return *(const JoinAxis *)join->parameters;
}

static int *along(const Node *join, Shape *shape)
{
    return axis_of(join) == JOIN_CHANNELS ? &shape->c : &shape->w;
}

static Shape join_shape(const Node *node)
{
    Shape joined = node->inputs[0]->shape;
    for (int k = 1; k < MAX_JOINED && node->inputs[k]; k++) {
        Shape part = node->inputs[k]->shape;
        *along(node, &part) = *along(node, &joined) += *along(node, &part);
        assert(shape_equal(part, joined));
    }
    return joined;
}

static double join_reference(const Node *node, Operands in, Shape at)
{
    for (int k = 0;; k++) {
        Shape part = node->inputs[k]->shape;
        if (*along(node, &at) < *along(node, &part))
            return in[k][shape_offset(part, at.n, at.h, at.w, at.c)];
        *along(node, &at) -= *along(node, &part);
    }
}

static void join_gradient(Node *node, Node *dy, Node *dx[])
{
    Shape corner = {0};
    for (int k = 0; k < MAX_JOINED && node->inputs[k]; k++) {
        Shape part = node->inputs[k]->shape;
        dx[k] = op_crop(dy, corner, part);
        *along(node, &corner) += *along(node, &part);
    }
}

/* A constant part, such as a class token, is for one frame, and the file is for any number. */
static OnnxValue part_onnx(Onnx *onnx, const Node *node, int k)
{
    OnnxValue part = onnx_input(onnx, node, k);
    if (node->inputs[k]->op != &constant_op)
        return part;
    int varying = 0;
    while (node->inputs[varying]->op == &constant_op)
        varying++;
    return onnx_for_each_frame(onnx, part, onnx_input(onnx, node, varying), INTEGERS(1, 1, 1));
}

static OnnxValue join_onnx(Onnx *onnx, const Node *node)
{
    int64_t parts[MAX_JOINED];
    size_t count = 0;
    for (; count < MAX_JOINED && node->inputs[count]; count++)
        parts[count] = part_onnx(onnx, node, (int)count);
    OnnxValue result = onnx_operator(onnx, "Concat", (Integers){parts, count});
    onnx_set_integer(onnx, "axis", axis_of(node) == JOIN_CHANNELS ? 1 : 3);
    return result;
}

const Op join_op = {"join", join_shape, join_reference, join_gradient, .onnx = join_onnx};

Node *op_join(Node *const parts[], int count, JoinAxis axis)
{
    assert(count >= 2 && count <= MAX_JOINED);
    Node node = {.op = &join_op, .parameters = &axis};
    for (int k = 0; k < count; k++)
        node.inputs[k] = parts[k];
    return graph_add(parts[0]->graph, node, sizeof axis);
}

static double regrid_reference(const Node *node, Operands in, Shape at)
{
    return in[0][shape_offset(node->shape, at.n, at.h, at.w, at.c)];
}

static void regrid_gradient(Node *node, Node *dy, Node *dx[])
{
    dx[0] = op_reshape(dy, node->inputs[0]->shape);
}

/* Only in our order of the axes can channels become pixels. */
static OnnxValue regrid_onnx(Onnx *onnx, const Node *node)
{
    Shape shape = node->shape;
    OnnxValue x = onnx_input(onnx, node, 0);
    if (shape.c == node->inputs[0]->shape.c)
        return onnx_reshape(onnx, x, INTEGERS(0, shape.c, shape.h, shape.w));
    x = onnx_transpose(onnx, x, INTEGERS(0, 2, 3, 1));
    x = onnx_reshape(onnx, x, INTEGERS(0, shape.h, shape.w, shape.c));
    return onnx_transpose(onnx, x, INTEGERS(0, 3, 1, 2));
}

const Op regrid_op = {"regrid", placed_shape, regrid_reference, regrid_gradient,
                      .onnx = regrid_onnx};

Node *op_reshape(Node *x, Shape shape)
{
    assert(shape.n == x->shape.n && shape_size(shape) == shape_size(x->shape));
    return boxed(&regrid_op, x, (Shape){0}, shape);
}

Node *op_regrid(Node *x, int height, int width)
{
    return op_reshape(x, (Shape){x->shape.n, height, width, x->shape.c});
}
