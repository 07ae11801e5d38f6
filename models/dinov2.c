/* DINOv2-S (Oquab et al., 2023): a vision transformer of twelve blocks, on patches of 14 pixels.
 * Tensors have the names of Hugging Face's checkpoint, but for one layer in place of its three for
 * the queries, keys and values. */
#include "models/modules.h"

enum {
    WIDTH = 384,
    HEADS = 6,
    HIDDEN = 4 * WIDTH,
    BLOCKS = 12,
    PUBLISHED_GRID = 37, /* of the position table */
};

static const float NORM_EPSILON = 1e-6f;

/* Tokens are one row of pixels, and the class token is the first. */
static Node *patches_of(Node *tokens, int grid)
{
    Shape patches = {tokens->shape.n, 1, grid * grid, WIDTH};
    return op_regrid(op_crop(tokens, (Shape){.w = 1}, patches), grid, grid);
}

static Node *embed(Net *net, Node *image)
{
    size_t outer = net_enter(net, "embeddings");
    Layer projection = {WIDTH, DINOV2_PATCH, DINOV2_PATCH, .bias = true, .unpadded = true};
    Node *patches = net_convolution(net, "patch_embeddings.projection", image, projection);
    Shape token = {1, 1, 1, WIDTH}, table = {1, 1, 1 + PUBLISHED_GRID * PUBLISHED_GRID, WIDTH};
    Node *class = net_offsets(net, "cls_token", token, 0);
    Node *positions = net_offsets(net, "position_embeddings", table, 0);
    net_leave(net, outer);

    int grid = patches->shape.h;
    Node *places = op_resize_by(patches_of(positions, PUBLISHED_GRID), FILTER_BICUBIC, grid, grid);
    class = op_add(class, op_crop(positions, (Shape){0}, token));
    Node *parts[] = {op_expand(class, (Shape){image->shape.n, 1, 1, WIDTH}),
                     op_regrid(op_add(patches, places), 1, grid * grid)};
    return op_join(parts, COUNT_OF(parts), JOIN_COLUMNS);
}

/* A branch ends in a learned scale for each channel. Scaling the weights of its last layer gives
 * the same for a fraction of the work, and for inference none. */
static Node *end_branch(Net *net, const char *name, const char *scale_name, Node *x)
{
    Node *scale = net_offsets(net, scale_name, (Shape){1, 1, 1, WIDTH}, 1);
    Node *weights = net_weights(net, name, (Shape){1, 1, x->shape.c, WIDTH});
    Node *bias = net_bias(net, name, WIDTH);
    return op_convolution(x, op_multiply(weights, scale), op_multiply(bias, scale), 1, 0);
}

static Node *block(Net *net, Node *x)
{
    Node *y = net_layer_norm(net, "norm1", x, NORM_EPSILON);
    y = op_attention(net_linear(net, "attention.attention.qkv", y, 3 * WIDTH), NULL, HEADS);
    x = op_add(x, end_branch(net, "attention.output.dense", "layer_scale1.lambda1", y));

    y = net_layer_norm(net, "norm2", x, NORM_EPSILON);
    y = op_gelu(net_linear(net, "mlp.fc1", y, HIDDEN));
    return op_add(x, end_branch(net, "mlp.fc2", "layer_scale2.lambda1", y));
}

void dinov2_small(Net *net, Node *image, Node *taps[SKIPS])
{
    static const char *const names[SKIPS] = {"tap0", "tap1", "tap2", "tap3"};
    size_t outer = net_enter(net, TRUNK_SCOPE);
    Node *x = embed(net, image);
    for (int i = 0; i < BLOCKS; i++) {
        size_t trunk = net_enter(net, "encoder.layer.%d", i);
        net->layer++;
        taps[i * SKIPS / BLOCKS] = x = block(net, x);
        net_leave(net, trunk);
    }
    for (int i = 0; i < SKIPS; i++) {
        Node *patches = patches_of(taps[i], image->shape.h / DINOV2_PATCH);
        taps[i] = node_name(net_layer_norm(net, "layernorm", patches, NORM_EPSILON), names[i]);
    }
    net_leave(net, outer);
}
