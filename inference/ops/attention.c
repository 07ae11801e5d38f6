/* Attention among a frame's pixels. For each head, with a row for each pixel,
 *
 *     P = softmax(Q K^T / sqrt(size))        Y = P V
 *
 * and on the way back, with dP = dY V^T and dS = P (dP - sum(P dP)) / sqrt(size),
 *
 *     dQ = dS K        dK = dS^T Q        dV = P^T dY
 *
 * It is one op so that P, which grows with the square of the pixels, is never a tensor: the
 * gradient works it out again. */
#include <assert.h>
#include <math.h>

#include "base/memory.h"
#include "inference/onnx/onnx.h"
#include "inference/ops/ops.h"

/* One head of one frame. */
typedef struct {
    const Attention *attention;
    const float *const *in;
    int frame, head;
} Head;

static const float *row_of(Head head, AttentionRole role, int pixel)
{
    Rows rows = head.attention->rows[role];
    return head.in[rows.input] + attention_offset(head.attention, role, head.frame, head.head) +
           (size_t)pixel * rows.stride;
}

static double dot(Head head, const float *a, const float *b)
{
    double sum = 0;
    for (int c = 0; c < head.attention->size; c++)
        sum += (double)a[c] * b[c];
    return sum;
}

/* One row of P. The caller frees it. */
static double *shares_of(Head head, int query)
{
    int keys = head.attention->rows[KEYS].count;
    double *shares = xcalloc(keys, sizeof *shares), max = -INFINITY, total = 0;
    for (int key = 0; key < keys; key++) {
        shares[key] = dot(head, row_of(head, QUERIES, query), row_of(head, KEYS, key));
        max = fmax(max, shares[key]);
    }
    for (int key = 0; key < keys; key++)
        total += shares[key] = exp((shares[key] - max) * attention_scale(head.attention));
    for (int key = 0; key < keys; key++)
        shares[key] /= total;
    return shares;
}

static Shape forward_shape(const Node *node)
{
    const Attention *attention = node->parameters;
    Shape queries = node->inputs[0]->shape;
    return (Shape){queries.n, queries.h, queries.w, attention->heads * attention->size};
}

static double forward_reference(const Node *node, Operands in, Shape at)
{
    const Attention *attention = node->parameters;
    Head head = {attention, in, at.n, at.c / attention->size};
    double *shares = shares_of(head, at.h * node->shape.w + at.w), sum = 0;
    for (int key = 0; key < attention->rows[KEYS].count; key++)
        sum += shares[key] * row_of(head, VALUES, key)[at.c % attention->size];
    free(shares);
    return sum;
}

static void forward_gradient(Node *node, Node *dy, Node *dx[])
{
    Attention attention = *(const Attention *)node->parameters;
    Node gradient = {.op = &attention_gradient_op,
                     .parameters = &attention,
                     .inputs = {node->inputs[0], node->inputs[1], dy}};
    for (attention.of = 0; attention.of < 2 && node->inputs[attention.of]; attention.of++)
        dx[attention.of] = graph_add(node->graph, gradient, sizeof attention);
}

/* As [frame, head, size, pixel], which is how ONNX's order has them already. */
static OnnxValue role_onnx(Onnx *onnx, const Node *node, AttentionRole role)
{
    const Attention *attention = node->parameters;
    Rows rows = attention->rows[role];
    OnnxValue part =
        onnx_channels(onnx, onnx_input(onnx, node, rows.input), rows.first, node->shape.c);
    return onnx_reshape(onnx, part, INTEGERS(0, attention->heads, attention->size, rows.count));
}

static OnnxValue forward_onnx(Onnx *onnx, const Node *node)
{
    Integers swap = INTEGERS(0, 1, 3, 2);
    OnnxValue queries = onnx_transpose(onnx, role_onnx(onnx, node, QUERIES), swap);
    OnnxValue values = onnx_transpose(onnx, role_onnx(onnx, node, VALUES), swap);
    OnnxValue scores = ONNX(onnx, "MatMul", queries, role_onnx(onnx, node, KEYS));
    scores = ONNX(onnx, "Mul", scores, onnx_scalar(onnx, attention_scale(node->parameters)));
    OnnxValue result = ONNX(onnx, "MatMul", ONNX(onnx, "Softmax", scores), values);
    Shape shape = node->shape;
    return onnx_reshape(onnx, onnx_transpose(onnx, result, swap),
                        INTEGERS(0, shape.c, shape.h, shape.w));
}

static double forward_multiply_adds(const Node *node)
{
    const Attention *attention = node->parameters;
    return 2.0 * (double)shape_size(forward_shape(node)) * attention->rows[KEYS].count;
}

const Op attention_op = {
    .name = "attention",
    .shape = forward_shape,
    .reference = forward_reference,
    .gradient = forward_gradient,
    .onnx = forward_onnx,
    .multiply_adds = forward_multiply_adds,
};

static Rows rows_in(const Node *x, int input, int first)
{
    return (Rows){input, first, x->shape.c, x->shape.h * x->shape.w};
}

Node *op_attention(Node *x, Node *source, int heads)
{
    int width = source ? x->shape.c : x->shape.c / 3;
    assert(width % heads == 0);
    assert(source ? source->shape.c == 2 * width && source->shape.n == x->shape.n
                  : x->shape.c == 3 * width);
    Attention attention = {heads, width / heads, {rows_in(x, 0, 0)}};
    attention.rows[KEYS] = source ? rows_in(source, 1, 0) : rows_in(x, 0, width);
    attention.rows[VALUES] = source ? rows_in(source, 1, width) : rows_in(x, 0, 2 * width);
    Node node = {.op = &attention_op, .parameters = &attention, .inputs = {x, source}};
    return graph_add(x->graph, node, sizeof attention);
}

/* Inputs: the op's own two, and the gradient of y. */

static Shape gradient_shape(const Node *node)
{
    return node->inputs[((const Attention *)node->parameters)->of]->shape;
}

static const float *dy_of(Head head, int query)
{
    const Attention *attention = head.attention;
    size_t pixel = (size_t)head.frame * attention->rows[QUERIES].count + query;
    return head.in[2] + (pixel * attention->heads + head.head) * attention->size;
}

/* One row of dS. The caller frees it. */
static double *score_gradients_of(Head head, int query)
{
    int keys = head.attention->rows[KEYS].count;
    double *row = shares_of(head, query), expected = 0;
    for (int key = 0; key < keys; key++)
        expected += row[key] * dot(head, dy_of(head, query), row_of(head, VALUES, key));
    for (int key = 0; key < keys; key++) {
        double own = dot(head, dy_of(head, query), row_of(head, VALUES, key));
        row[key] *= (own - expected) * attention_scale(head.attention);
    }
    return row;
}

static double gradient_reference(const Node *node, Operands in, Shape at)
{
    const Attention *attention = node->parameters;
    int width = attention->heads * attention->size, channel = at.c % attention->size;
    int role = at.c / width + attention->of, pixel = at.h * node->shape.w + at.w;
    Head head = {attention, in, at.n, at.c % width / attention->size};
    double sum = 0;
    if (role == QUERIES) {
        double *row = score_gradients_of(head, pixel);
        for (int key = 0; key < attention->rows[KEYS].count; key++)
            sum += row[key] * row_of(head, KEYS, key)[channel];
        free(row);
        return sum;
    }
    for (int query = 0; query < attention->rows[QUERIES].count; query++) {
        double *row = role == KEYS ? score_gradients_of(head, query) : shares_of(head, query);
        const float *other = role == KEYS ? row_of(head, QUERIES, query) : dy_of(head, query);
        sum += row[pixel] * other[channel];
        free(row);
    }
    return sum;
}

/* At most five products, to the op's two. */
static double gradient_multiply_adds(const Node *node)
{
    return 2.5 * forward_multiply_adds(node);
}

const Op attention_gradient_op = {"attention_gradient", gradient_shape, gradient_reference,
                                  .multiply_adds = gradient_multiply_adds};
