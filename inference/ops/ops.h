/* Every op: its record, its parameters and the function that adds it to a graph. */
#pragma once

#include <math.h>

#include "inference/graph/op.h"
#include "inference/ops/adamw.h"
#include "inference/ops/scan.h"

/* Ends in NULL. Tests hold each of them to its reference, and each back end to all of them. */
extern const Op *const all_ops[];

/* unary.c */

typedef struct {
    float scale, shift;
} Affine;

extern const Op affine_op, relu_op, step_op, abs_op, sigmoid_op, softplus_op, exp_op, log_op,
    sqrt_op, gelu_op, gelu_gradient_op;

Node *op_affine(Node *x, float scale, float shift);
Node *op_relu(Node *x);
Node *op_step(Node *x); /* 1 where x > 0, else 0 */
Node *op_abs(Node *x);
Node *op_sigmoid(Node *x);
Node *op_softplus(Node *x);
Node *op_exp(Node *x);
Node *op_log(Node *x); /* of normal, positive numbers */
Node *op_sqrt(Node *x);
Node *op_gelu(Node *x); /* the exact one, with the error function */

/* binary.c. An axis of size 1 is repeated to match the other operand. */

extern const Op add_op, subtract_op, multiply_op, divide_op, expand_op;

Node *op_add(Node *a, Node *b);
Node *op_subtract(Node *a, Node *b);
Node *op_multiply(Node *a, Node *b);
Node *op_divide(Node *a, Node *b);
Node *op_expand(Node *x, Shape shape);

/* reduce.c. A reduction sees its input as [outer, length, inner], and collapses the middle. */

typedef struct {
    size_t outer, length, inner;
    Shape result;
} Reduction;

typedef enum {
    OVER_CHANNELS, /* gives [n, h, w, 2] */
    OVER_PIXELS,   /* gives [n, 1, 2, c] */
} PoolingAxis;

extern const Op sum_op, mean_max_op, mean_max_gradient_op;

/* Sums over the axes where `shape` has size 1: the reverse of broadcasting. */
Node *op_sum(Node *x, Shape shape);
Node *op_sum_products(Node *a, Node *b, Shape shape);

/* The mean, and beside it the maximum. */
Node *op_mean_max(Node *x, PoolingAxis axis);

/* scaling.c */

typedef struct {
    float mean[3], deviation[3]; /* of RGB in 0..1 */
} Standardization;

extern const Op standardize_op, stretch_op, softmax_op;

#define STRETCH_EPSILON 1e-6f

/* From RGB bytes, or from floats in 0..1. */
Node *op_standardize(Node *image, Standardization standardization);

Node *op_stretch(Node *x); /* each frame to 0..1, by its own extremes; passes no gradient */
Node *op_softmax(Node *x); /* over the channels */

/* convolution.c */

typedef struct {
    Shape input, weights, output; /* of the forward op; its gradients share this struct */
    int stride, padding;
    bool depthwise;
} Convolution;

extern const Op convolution_op, convolution_input_gradient_op, convolution_weight_gradient_op;

/* Weights are [height, width, in, out], or for a depthwise one [height, width, 1, channels]. The
 * bias, [1, 1, 1, out], may be NULL. */
Node *op_convolution(Node *x, Node *weights, Node *bias, int stride, int padding);

/* The input's gradient, put to work forwards: it enlarges. The weights are those of the convolution
 * that would shrink the result again, [height, width, out, in]. */
Node *op_transposed_convolution(Node *x, Node *weights, int stride, int padding);

/* NULL unless the node is one of those three ops. */
const Convolution *node_convolution(const Node *node);

/* A dense 1x1 convolution at stride 1. */
bool node_is_linear_layer(const Node *node);

/* matmul.c. One product per frame, of matrices that have a row per pixel and a column per channel.
 */

typedef enum {
    MATMUL_AB,   /* [n, h, w, k] by [n, 1, k, c] gives [n, h, w, c] */
    MATMUL_A_BT, /* [n, h, w, k] by [n, 1, c, k] gives [n, h, w, c] */
    MATMUL_AT_B, /* [n, h, w, k] by [n, h, w, c] gives [n, 1, k, c] */
} MatmulForm;

extern const Op matmul_op;

Node *op_matmul(Node *a, Node *b, MatmulForm form);

/* batch_norm.c. Per-channel values come in pairs of rows, [1, 1, 2, c]: `affine` is the scale and
 * the shift, `moments` the mean and the biased variance. */

typedef struct {
    bool relu;          /* applied to the result */
    bool of_this_batch; /* the moments are op_moments(x), and the gradient allows for that */
} BatchNorm;

#define BATCH_NORM_EPSILON 1e-5f

extern const Op moments_op, batch_norm_op, batch_norm_affine_gradient_op,
    batch_norm_input_gradient_op;

Node *op_moments(Node *x);
Node *op_batch_norm(Node *x, Node *affine, Node *moments, bool relu);

/* For one channel: the result is x * scale + shift, and x standardised is (x - mean) * precision.
 */
typedef struct {
    float scale, shift, mean, precision;
} ChannelNorm;

ChannelNorm channel_norm(const float *affine, const float *moments, int channels, int channel);

/* layer_norm.c. `affine` is as a batch norm's. */

extern const Op layer_norm_op, layer_norm_affine_gradient_op, layer_norm_input_gradient_op;

Node *op_layer_norm(Node *x, Node *affine, float epsilon);

static inline float layer_norm_epsilon(const Node *node)
{
    return *(const float *)node->parameters;
}

/* attention.c */

typedef enum {
    QUERIES,
    KEYS,
    VALUES,
    ATTENTION_ROLES,
} AttentionRole;

/* Where the queries, the keys or the values lie: a row for each pixel, with head after head. */
typedef struct {
    int input, first; /* which of the node's inputs, and from which of its channels */
    int stride, count;
} Rows;

typedef struct {
    int heads, size; /* the size of each */
    Rows rows[ATTENTION_ROLES];
    int of; /* for a gradient: which input's it is */
} Attention;

extern const Op attention_op, attention_gradient_op;

/* Without a source, the channels of x are the queries, the keys and the values, a third each. With
 * one, x is the queries and the source's halves are the other two. */
Node *op_attention(Node *x, Node *source, int heads);

static inline float attention_scale(const Attention *attention)
{
    return 1 / sqrtf(attention->size);
}

/* Of a head's first row. */
static inline size_t attention_offset(const Attention *attention, AttentionRole role, int frame,
                                      int head)
{
    Rows rows = attention->rows[role];
    return (size_t)frame * rows.count * rows.stride + rows.first + (size_t)head * attention->size;
}

/* scan.c */

typedef enum {
    SCAN_ROWS,
    SCAN_COLUMNS,
    SCAN_ROWS_BACKWARDS,
    SCAN_COLUMNS_BACKWARDS,
    SCAN_ROUTES,
} ScanRoute;

extern const Op scan_op, scan_gradient_op;

/* The steps are shaped like x, the couplings are [n, h, w, SCAN_COUPLINGS], and the rates'
 * logarithms [1, 1, SCAN_STATES, c]. */
Node *op_scan(Node *x, Node *steps, Node *couplings, Node *log_rates, ScanRoute route);

static inline int scan_length(const Node *node)
{
    return node->inputs[SCAN_X]->shape.h * node->inputs[SCAN_X]->shape.w;
}

/* A frame's pixels, in the order of the node's route. */
int *scan_pixels(const Node *node, Arena *arena);

/* rearrange.c */

typedef struct {
    Shape corner; /* where the smaller tensor starts in the larger */
    Shape result;
} Placement;

typedef enum {
    JOIN_CHANNELS,
    JOIN_COLUMNS,
} JoinAxis;

enum {
    MAX_JOINED = ADDEND
};

extern const Op crop_op, pad_op, join_op, regrid_op;

Node *op_crop(Node *x, Shape corner, Shape shape); /* of every frame */
Node *op_channels(Node *x, int first, int count);
Node *op_join(Node *const parts[], int count, JoinAxis axis);
Node *op_regrid(Node *x, int height, int width); /* the same pixels, in the same order */
Node *op_reshape(Node *x, Shape shape);          /* likewise each frame's values */

/* max_pool.c. The greatest of each square of 2x2 pixels; the sides are even. */

extern const Op max_pool_op, max_pool_gradient_op;

Node *op_max_pool(Node *x);

/* resample.c */

typedef enum {
    FILTER_BILINEAR,    /* half-pixel centres */
    FILTER_BICUBIC,     /* likewise, and with PyTorch's kernel */
    FILTER_ALIGNED,     /* bilinear, with the centres of the corner pixels kept in place */
    FILTER_ANTIALIASED, /* Pillow's bicubic, which widens to shrink */
    FILTER_AREA,        /* the mean of what each new pixel covers */
    FILTER_BOX,         /* the mean of the neighbours within `radius` that lie inside the map */
} Filter;

typedef enum {
    DOWNWARDS,
    SIDEWAYS,
    DIRECTIONS,
} Direction;

typedef struct {
    Filter filter;
    int radius;
    int height, width; /* of the result */
    bool adjoint;      /* the transpose of resampling the other way: its gradient */
    bool mirrors[DIRECTIONS];
} Resampling;

extern const Op resample_op;

Node *op_resize(Node *x, int height, int width); /* bilinear to enlarge, by area to shrink */
Node *op_resize_by(Node *x, Filter filter, int height, int width);
Node *op_box_blur(Node *x, int radius);
Node *op_mirror(Node *x, bool downwards, bool sideways);

/* Along one axis, the neighbouring source positions that make one result position. */
typedef struct {
    int first, count;
    const float *weights;
} Taps;

/* For each result position. */
const Taps *resampling_taps(const Node *node, Direction direction, Arena *arena);

/* update.c. These write state in place, and their node is its new value. They run in the order
 * that they were added, so add one after everything that reads the old value. */

typedef struct {
    float rate_factor, weight_decay;
} AdamW;

extern const Op blend_op, adamw_op;

/* state += share * (target - state), where the share is a scalar. */
Node *op_blend(Node *state, Node *target, Node *share);

/* `mean` and `square` are moving averages of the gradient and of its square. */
Node *op_adamw(Node *state, Node *mean, Node *square, Node *schedule, AdamW adamw);
