/* Shapes are odd on purpose. Each kernel gets tails shorter than a vector, whole and broken tiles,
 * and at least one case large enough to be shared among threads. */
#include "tests/unit/op_cases.h"

static Node *unary(const OpCase *test, Node *const in[])
{
    return test->unary(in[0]);
}

static Node *binary(const OpCase *test, Node *const in[])
{
    return test->binary(in[0], in[1]);
}

static Node *scale_and_shift(Node *x)
{
    return op_affine(x, -1.5f, 0.25f);
}

static Node *standardize(Node *image)
{
    return op_standardize(image, (Standardization){{0.5f, 0.4f, 0.3f}, {0.2f, 0.3f, 0.25f}});
}

static Node *expand_like(Node *x, Node *like)
{
    return op_expand(x, like->shape);
}

static Node *sum_like(Node *x, Node *like)
{
    return op_sum(x, like->shape);
}

static Node *sum_products(const OpCase *test, Node *const in[])
{
    return op_sum_products(in[0], in[1], test->shapes[2]);
}

static Node *mean_max(const OpCase *test, Node *const in[])
{
    return op_mean_max(in[0], test->a);
}

static Node *convolution(const OpCase *test, Node *const in[])
{
    int stride = test->a, padding = test->b;
    return op_convolution(in[0], in[1], in[2], stride, padding);
}

static Node *rectified(const OpCase *test, Node *const in[])
{
    return op_relu(convolution(test, in));
}

static Node *with_gelu(const OpCase *test, Node *const in[])
{
    return op_gelu(convolution(test, in));
}

/* Where the input is added back, its two gradients meet in a fused addition too. */
static Node *residual(const OpCase *test, Node *const in[])
{
    return op_add(convolution(test, in), in[0]);
}

static Node *merged(const OpCase *test, Node *const in[])
{
    return op_relu(op_add(convolution(test, in), in[3]));
}

static Node *matmul(const OpCase *test, Node *const in[])
{
    return op_matmul(in[0], in[1], test->a);
}

static Node *residual_matmul(const OpCase *test, Node *const in[])
{
    return op_add(matmul(test, in), in[0]);
}

static Node *training_norm(const OpCase *test, Node *const in[])
{
    bool relu = test->a;
    return op_batch_norm(in[0], in[1], op_moments(in[0]), relu);
}

/* The moments pass through a step, which stops their gradient and keeps the variance positive. */
static Node *frozen_norm(const OpCase *test, Node *const in[])
{
    bool relu = test->a;
    return op_batch_norm(in[0], in[1], op_affine(op_step(in[2]), 0.5f, 0.25f), relu);
}

static Node *transposed(const OpCase *test, Node *const in[])
{
    int stride = test->a, padding = test->b;
    return op_transposed_convolution(in[0], in[1], stride, padding);
}

static Node *layer_norm(Node *x, Node *affine)
{
    return op_layer_norm(x, affine, 1e-3f);
}

static Node *norm_with_fixed_affine(Node *x, Node *affine)
{
    return layer_norm(x, op_affine(op_step(affine), 0.5f, 0.25f));
}

static Node *attention_to_fixed_source(Node *x, Node *source)
{
    return op_attention(x, op_affine(op_step(source), 1, -0.5f), 1);
}

static Node *attention(const OpCase *test, Node *const in[])
{
    int heads = test->a;
    return op_attention(in[0], in[1], heads);
}

static Node *scan(const OpCase *test, Node *const in[])
{
    float shift = test->b; /* of the steps: the lower, the longer the memory */
    return op_scan(in[0], op_affine(in[1], 1, shift), in[2], op_affine(in[3], 2, 0), test->a);
}

static Node *reshape_like(Node *x, Node *like)
{
    return op_reshape(x, like->shape);
}

/* Two branches of a transformer on one stream, of which the first token is then dropped. */
static Node *transformer(const OpCase *test, Node *const in[])
{
    Node *x = in[0], *affine = in[1];
    Node *projected = op_convolution(layer_norm(x, affine), op_affine(in[2], 0.25f, 0), NULL, 1, 0);
    x = op_add(x, op_convolution(op_attention(projected, NULL, test->a), in[3], NULL, 1, 0));
    x = op_add(x, op_convolution(op_gelu(layer_norm(x, affine)), in[3], NULL, 1, 0));
    Shape rest = {x->shape.n, 1, x->shape.w - 1, x->shape.c};
    return layer_norm(op_crop(x, (Shape){.w = 1}, rest), affine);
}

static Node *crop(const OpCase *test, Node *const in[])
{
    return op_crop(in[0], (Shape){0, test->a, test->a, test->b}, test->shapes[1]);
}

static Node *join(const OpCase *test, Node *const in[])
{
    return op_join(in, in[2] ? 3 : 2, test->a);
}

static Node *regrid(const OpCase *test, Node *const in[])
{
    return op_regrid(in[0], test->a, test->b);
}

static Node *bicubic(const OpCase *test, Node *const in[])
{
    return op_resize_by(in[0], FILTER_BICUBIC, test->a, test->b);
}

static Node *aligned(const OpCase *test, Node *const in[])
{
    return op_resize_by(in[0], FILTER_ALIGNED, test->a, test->b);
}

/* As in a U-Net, where the map is also a skip, and its two gradients meet in a fused addition. */
static Node *pooled_and_kept(Node *x)
{
    Node *pooled = op_max_pool(x);
    return op_add(op_resize(pooled, x->shape.h, x->shape.w), x);
}

static Node *antialiased(const OpCase *test, Node *const in[])
{
    return op_resize_by(in[0], FILTER_ANTIALIASED, test->a, test->b);
}

static Node *resize(const OpCase *test, Node *const in[])
{
    return op_resize(in[0], test->a, test->b);
}

static Node *mirror(const OpCase *test, Node *const in[])
{
    return op_mirror(in[0], test->a, test->b);
}

static Node *box_blur(const OpCase *test, Node *const in[])
{
    return op_box_blur(in[0], test->a);
}

static Node *spatial_gate(const OpCase *test, Node *const in[])
{
    (void)test;
    Node *summary = op_mean_max(in[0], OVER_CHANNELS);
    Node *score = op_convolution(summary, op_affine(in[1], 0.25f, 0), NULL, 1, 3);
    return op_multiply(in[0], op_sigmoid(score));
}

static Node *channel_gate(const OpCase *test, Node *const in[])
{
    (void)test;
    Node *summary = op_mean_max(in[0], OVER_PIXELS);
    Node *squeezed = op_relu(op_convolution(summary, op_affine(in[1], 0.25f, 0), NULL, 1, 0));
    Node *scores = op_convolution(squeezed, in[2], NULL, 1, 0);
    Shape gates = {in[0]->shape.n, 1, 1, in[0]->shape.c};
    return op_multiply(in[0], op_sigmoid(op_sum(scores, gates)));
}

static Node *joint_norm(const OpCase *test, Node *const in[])
{
    (void)test;
    Node *total = graph_scalar(in[0]->graph, 0);
    for (int k = 0; k < CASE_INPUTS; k++)
        total = op_add(total, op_sum_products(in[k], in[k], total->shape));
    return op_sqrt(total);
}

static Node *blend_clipped(const OpCase *test, Node *const in[])
{
    bool squared = test->a;
    Node *clipped = op_multiply(in[1], in[3]);
    return op_blend(in[0], squared ? op_multiply(clipped, clipped) : clipped, in[2]);
}

static Node *blend(const OpCase *test, Node *const in[])
{
    (void)test;
    return op_blend(in[0], in[1], in[2]);
}

static Node *adamw(const OpCase *test, Node *const in[])
{
    (void)test;
    return op_adamw(in[0], in[1], in[2], in[3], (AdamW){0.5f, 0.1f});
}

/* clang-format off */
#define SMALL {2, 3, 5, 7}
#define LARGE {3, 11, 13, 37}
#define EIGHTS {2, 5, 3, 8}
#define SCALAR {1, 1, 1, 1}

const OpCase op_cases[] = {
    {"affine", unary, {LARGE}, .unary = scale_and_shift},
    {"relu", unary, {LARGE}, .unary = op_relu},
    {"step", unary, {SMALL}, .unary = op_step},
    {"abs", unary, {SMALL}, .unary = op_abs},
    {"sigmoid", unary, {SMALL}, .unary = op_sigmoid},
    {"sigmoid, saturated", unary, {SMALL}, .unary = op_sigmoid, .domain = WIDE},
    {"softplus", unary, {SMALL}, .unary = op_softplus},
    {"softplus, saturated", unary, {SMALL}, .unary = op_softplus, .domain = WIDE},
    {"exp", unary, {SMALL}, .unary = op_exp},
    {"log", unary, {SMALL}, .unary = op_log, .domain = POSITIVE},
    {"sqrt", unary, {SMALL}, .unary = op_sqrt, .domain = POSITIVE},
    {"gelu", unary, {LARGE}, .unary = op_gelu},
    {"gelu, saturated", unary, {SMALL}, .unary = op_gelu, .domain = WIDE},

    {"add", binary, {LARGE, LARGE}, .binary = op_add},
    {"add a bias", binary, {SMALL, {1, 1, 1, 7}}, .binary = op_add},
    {"subtract from a scalar", binary, {SCALAR, SMALL}, .binary = op_subtract},
    {"multiply scalars", binary, {SCALAR, SCALAR}, .binary = op_multiply},
    {"multiply by a map", binary, {LARGE, {3, 11, 13, 1}}, .binary = op_multiply},
    {"multiply by channels", binary, {LARGE, {3, 1, 1, 37}}, .binary = op_multiply},
    {"multiply crosswise", binary, {{2, 1, 5, 1}, {1, 3, 1, 19}}, .binary = op_multiply},
    {"divide", binary, {SMALL, {2, 1, 1, 1}}, .binary = op_divide, .domain = POSITIVE},
    {"expand", binary, {{2, 1, 5, 1}, SMALL}, .binary = expand_like},

    {"sum all", binary, {LARGE, SCALAR}, .binary = sum_like},
    {"sum channels", binary, {LARGE, {3, 11, 13, 1}}, .binary = sum_like},
    {"sum pixels and frames", binary, {LARGE, {1, 1, 1, 37}}, .binary = sum_like},
    {"sum products by frame", sum_products, {SMALL, SMALL, {2, 1, 1, 1}}},
    {"sum products by channel", sum_products, {LARGE, LARGE, {3, 1, 1, 37}}},
    {"pool channels", mean_max, {LARGE}, OVER_CHANNELS},
    {"pool 32 channels", mean_max, {{2, 19, 15, 32}}, OVER_CHANNELS},
    {"pool tied channels", mean_max, {SMALL}, OVER_CHANNELS, .domain = TIED},
    {"pool pixels", mean_max, {LARGE}, OVER_PIXELS},
    {"pool tied pixels", mean_max, {SMALL}, OVER_PIXELS, .domain = TIED},
    {"pool the pixels of a map", mean_max, {{2, 5, 7, 1}}, OVER_PIXELS},

    {"standardize", unary, {{2, 41, 43, 3}}, .unary = standardize, .domain = BYTES},
    {"stretch", unary, {{3, 9, 7, 1}}, .unary = op_stretch},
    {"softmax", unary, {LARGE}, .unary = op_softmax},
    {"softmax, saturated", unary, {SMALL}, .unary = op_softmax, .domain = WIDE},

    /* Input, weights and perhaps a bias; stride and padding. */
    {"1x1", convolution, {{2, 9, 7, 19}, {1, 1, 19, 53}, {1, 1, 1, 53}}, 1, 0},
    {"1x1, many pixels", convolution, {{3, 23, 17, 16}, {1, 1, 16, 17}}, 1, 0},
    {"1x1, few pixels", convolution, {{1, 3, 3, 97}, {1, 1, 97, 131}}, 1, 0},
    {"1x1, narrowing", convolution, {{1, 13, 11, 101}, {1, 1, 101, 19}}, 1, 0},
    {"1x1, whole vectors", convolution, {{2, 8, 8, 64}, {1, 1, 64, 96}}, 1, 0},
    {"1x1 to one map", convolution, {LARGE, {1, 1, 37, 1}, SCALAR}, 1, 0},
    {"1x1 to one map, whole vectors", convolution, {{2, 5, 3, 16}, {1, 1, 16, 1}, SCALAR}, 1, 0},
    {"1x1 and GELU", with_gelu, {{2, 3, 3, 19}, {1, 1, 19, 41}, {1, 1, 1, 41}}, 1, 0},
    {"1x1 for int8", convolution, {{1, 1, 23, 192}, {1, 1, 192, 133}, {1, 1, 1, 133}}, 1, 0},
    {"1x1 for int8, and GELU", with_gelu, {{1, 4, 4, 128}, {1, 1, 128, 149}}, 1, 0},
    {"1x1 for int8, merged", merged, {{1, 1, 17, 128}, {1, 1, 128, 128}, {1, 1, 1, 128}, {1, 1, 17, 128}}, 1, 0, POSITIVE},
    {"1x1, strided", convolution, {{2, 7, 6, 17}, {1, 1, 17, 18}}, 2, 0},
    {"3x3", convolution, {{2, 9, 10, 17}, {3, 3, 17, 35}, {1, 1, 1, 35}}, 1, 1},
    {"3x3, whole vectors", convolution, {{2, 9, 11, 32}, {3, 3, 32, 16}}, 1, 1},
    {"3x3, in bands", convolution, {{2, 17, 19, 16}, {3, 3, 16, 32}, {1, 1, 1, 32}}, 1, 1},
    {"3x3, in unpadded bands", convolution, {{1, 21, 17, 16}, {3, 3, 16, 16}}, 1, 0},
    {"3x3, in strided bands", convolution, {{1, 33, 36, 16}, {3, 3, 16, 16}}, 2, 1},
    {"3x3, strided", convolution, {{3, 19, 18, 16}, {3, 3, 16, 21}}, 2, 1},
    {"3x3, strided, whole vectors", convolution, {{2, 10, 13, 32}, {3, 3, 32, 32}}, 2, 1},
    {"3x3 on an image", convolution, {{2, 33, 35, 3}, {3, 3, 3, 32}}, 2, 1},
    {"3x3 on a map", convolution, {{2, 5, 5, 1}, {3, 3, 1, 9}, {1, 1, 1, 9}}, 1, 1},
    {"3x3 on one pixel", convolution, {{1, 1, 1, 16}, {3, 3, 16, 16}}, 1, 1},
    {"3x3, wide", convolution, {{1, 4, 5, 65}, {3, 3, 65, 67}, {1, 1, 1, 67}}, 1, 1},
    {"4x2, unpadded", convolution, {{1, 11, 9, 5}, {4, 2, 5, 6}}, 3, 0},
    {"7x7 to one map", convolution, {{3, 21, 19, 2}, {7, 7, 2, 1}, SCALAR}, 1, 3},
    {"7x7 on a smaller map", convolution, {{1, 2, 3, 2}, {7, 7, 2, 1}}, 1, 3},
    {"depthwise 3x3", convolution, {LARGE, {3, 3, 1, 37}, {1, 1, 1, 37}}, 1, 1},
    {"depthwise 5x5", convolution, {{2, 8, 8, 48}, {5, 5, 1, 48}}, 1, 2},
    {"depthwise 3x3, whole vectors", convolution, {{2, 5, 11, 8}, {3, 3, 1, 8}, {1, 1, 1, 8}}, 2, 1},
    {"depthwise 5x5, strided", convolution, {{2, 18, 17, 19}, {5, 5, 1, 19}}, 2, 2},
    {"transposed 2x2", transposed, {{2, 5, 3, 32}, {2, 2, 16, 32}}, 2, 0},
    {"transposed 2x2, one frame", transposed, {{1, 7, 13, 17}, {2, 2, 19, 17}}, 2, 0},
    {"transposed 4x4, overlapping", transposed, {{1, 3, 5, 7}, {4, 4, 9, 7}}, 2, 1},

    {"A B", matmul, {LARGE, {3, 1, 37, 21}}, MATMUL_AB},
    {"A B^T", matmul, {{1, 3, 2, 9}, {1, 1, 35, 9}}, MATMUL_A_BT},
    {"A^T B", matmul, {{2, 35, 31, 9}, {2, 35, 31, 33}}, MATMUL_AT_B},

    /* Channels in eights, which a card gives to its libraries, and keeps in 16 bits. */
    {"in eights: 1x1 and ReLU", rectified, {EIGHTS, {1, 1, 8, 24}}, 1, 0},
    {"in eights: 1x1, residual", residual, {EIGHTS, {1, 1, 8, 8}, {1, 1, 1, 8}}, 1, 0},
    {"in eights: 1x1, merged", merged, {EIGHTS, {1, 1, 8, 16}, {1, 1, 1, 16}, {2, 5, 3, 16}}, 1, 0},
    {"in eights: 1x1, strided", convolution, {EIGHTS, {1, 1, 8, 16}, {1, 1, 1, 16}}, 2, 0},
    {"in eights: 4x2 and ReLU", rectified, {EIGHTS, {4, 2, 8, 16}}, 2, 1},
    {"in eights: 3x3, residual", residual, {EIGHTS, {3, 3, 8, 8}}, 1, 1},
    {"in eights: 3x3, merged", merged, {EIGHTS, {3, 3, 8, 16}, {1, 1, 1, 16}, {2, 5, 3, 16}}, 1, 1},
    {"in eights: A B", matmul, {EIGHTS, {2, 1, 8, 24}}, MATMUL_AB},
    {"in eights: A B^T, residual", residual_matmul, {EIGHTS, {2, 1, 8, 8}}, MATMUL_A_BT},
    {"in eights: A^T B", matmul, {EIGHTS, {2, 5, 3, 16}}, MATMUL_AT_B},
    {"in eights: patches", convolution, {{2, 8, 12, 3}, {4, 4, 3, 8}, {1, 1, 1, 8}}, 4, 0},
    {"in eights: attention", attention, {{2, 1, 5, 3 * 16}}, 2},
    {"in eights: attention to a source", attention, {{2, 3, 2, 16}, {2, 2, 2, 2 * 16}}, 2},
    {"in eights: attention to a fixed source", binary, {{1, 1, 3, 8}, {1, 1, 5, 2 * 8}},
     .binary = attention_to_fixed_source},
    {"in eights: transformer", transformer, {{2, 1, 4, 8}, {1, 1, 2, 8}, {1, 1, 8, 24}, {1, 1, 8, 8}}, 1},

    {"norm", training_norm, {{3, 17, 19, 21}, {1, 1, 2, 21}}, false},
    {"norm and ReLU", training_norm, {SMALL, {1, 1, 2, 7}}, true},
    {"norm, whole vectors", training_norm, {{2, 5, 3, 96}, {1, 1, 2, 96}}, true},
    {"frozen norm", frozen_norm, {SMALL, {1, 1, 2, 7}, {1, 1, 2, 7}}, true},

    {"layer norm", binary, {LARGE, {1, 1, 2, 37}}, .binary = layer_norm},
    {"layer norm, whole vectors", binary, {{2, 1, 3, 64}, {1, 1, 2, 64}}, .binary = layer_norm},
    {"layer norm, wide", binary, {{1, 1, 9, 131}, {1, 1, 2, 131}}, .binary = layer_norm},
    {"layer norm, fixed", binary, {EIGHTS, {1, 1, 2, 8}}, .binary = norm_with_fixed_affine},

    /* Queries, keys and values together, or else the queries apart; heads. */
    {"attention", attention, {{2, 3, 3, 3 * 10}}, 2},
    {"attention, heads of 64", attention, {{1, 1, 5, 3 * 128}}, 2},
    {"attention, a head of 68", attention, {{1, 1, 3, 3 * 68}}, 1},
    {"attention, saturated", attention, {{1, 1, 7, 3 * 2}}, 1, .domain = TIED},
    {"attention to many keys", attention, {{1, 1, 3, 8}, {1, 7, 10, 2 * 8}}, 1},
    {"attention of many queries", attention, {{2, 13, 9, 38}, {2, 1, 3, 2 * 38}}, 2},

    /* x, steps, couplings and rates; the route, and a shift of the steps. */
    {"scan rows", scan, {{1, 3, 2, 3}, {1, 3, 2, 3}, {1, 3, 2, 32}, {1, 1, 16, 3}}, SCAN_ROWS, 4},
    {"scan columns, in strips", scan, {{2, 2, 3, 19}, {2, 2, 3, 19}, {2, 2, 3, 32}, {1, 1, 16, 19}},
     SCAN_COLUMNS, -1},
    {"scan rows backwards, whole vectors", scan,
     {{1, 2, 2, 16}, {1, 2, 2, 16}, {1, 2, 2, 32}, {1, 1, 16, 16}}, SCAN_ROWS_BACKWARDS},
    {"scan columns backwards, far", scan,
     {{1, 5, 7, 1}, {1, 5, 7, 1}, {1, 5, 7, 32}, {1, 1, 16, 1}}, SCAN_COLUMNS_BACKWARDS, -3},

    {"crop", crop, {LARGE, {3, 7, 11, 19}}, 2, 5},
    {"join channels", join, {LARGE, {3, 11, 13, 16}, {3, 11, 13, 1}}, JOIN_CHANNELS},
    {"join columns", join, {{2, 3, 1, 7}, SMALL}, JOIN_COLUMNS},
    {"regrid", regrid, {LARGE}, 1, 143},
    {"reshape", binary, {EIGHTS, {2, 15, 4, 2}}, .binary = reshape_like},

    {"max pool", unary, {{3, 10, 14, 37}}, .unary = op_max_pool},
    {"max pool, tied", unary, {{2, 4, 6, 8}}, .unary = op_max_pool, .domain = TIED},
    {"max pool beside a skip", unary, {{2, 2, 4, 16}}, .unary = pooled_and_kept},

    {"aligned, twice", aligned, {{2, 5, 7, 35}}, 10, 14},
    {"aligned, from one row", aligned, {{2, 1, 4, 5}}, 2, 7},
    {"bicubic", bicubic, {{1, 9, 4, 19}}, 5, 7},
    {"antialiased", antialiased, {{1, 11, 4, 5}}, 3, 7},
    {"enlarge twice", resize, {{2, 5, 7, 35}}, 10, 14},
    {"enlarge unevenly", resize, {{2, 3, 4, 5}}, 13, 29},
    {"enlarge a map", resize, {{2, 9, 11, 1}}, 18, 22},
    {"shrink", resize, {{2, 24, 16, 19}}, 3, 2},
    {"shrink a map unevenly", resize, {{2, 41, 37, 1}}, 3, 2},
    {"mirror downwards", mirror, {SMALL}, true, false},
    {"mirror a map sideways", mirror, {{2, 3, 5, 1}}, false, true},
    {"box blur", box_blur, {{2, 9, 23, 1}}, 9},

    /* Patterns that a back end may fuse. */
    {"spatial gate", spatial_gate, {{2, 9, 5, 37}, {7, 7, 2, 1}}},
    {"spatial gate, whole vectors", spatial_gate, {{3, 2, 11, 40}, {7, 7, 2, 1}}},
    {"channel gate", channel_gate, {{2, 5, 3, 37}, {1, 1, 37, 11}, {1, 1, 11, 37}}},
    {"channel gate, whole vectors", channel_gate, {{3, 7, 5, 32}, {1, 1, 32, 2}, {1, 1, 2, 32}}},
    {"channel gate, wide", channel_gate, {{1, 2, 1, 260}, {1, 1, 260, 1}, {1, 1, 1, 260}}},
    {"joint norm", joint_norm, {SMALL, SCALAR, {3, 3, 16, 9}, {1, 1, 1, 301}}},
    {"blend a clipped tensor", blend_clipped, {SMALL, SMALL, SCALAR, SCALAR}, .writes_state = true},
    {"blend its square", blend_clipped, {{3, 3, 16, 9}, {3, 3, 16, 9}, SCALAR, SCALAR}, true,
     .writes_state = true},

    {"blend", blend, {LARGE, LARGE, SCALAR}, .writes_state = true},
    {"adamw", adamw, {LARGE, LARGE, LARGE, {1, 1, 1, SCHEDULE_LENGTH}}, .domain = POSITIVE,
     .writes_state = true},
    {0},
};
/* clang-format on */
