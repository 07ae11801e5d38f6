/* A vision transformer's block, with a learned scale on each branch. Tensors have the names of
 * Hugging Face's DINOv2, but for one layer in place of its three for the queries, keys and values.
 */
#include "models/vit.h"

enum {
    MLP_RATIO = 4,
    QUARTERS = 4,
};

static Node *rotate(Node *heads, Rotation rotation)
{
    int length = heads->shape.c / QUARTERS;
    Node *partners[QUARTERS];
    for (int i = 0; i < QUARTERS; i++)
        partners[i] = op_channels(heads, (i ^ 1) * length, length);
    Node *across = op_multiply(op_join(partners, QUARTERS, JOIN_CHANNELS), rotation.sines);
    return op_add(across, op_multiply(heads, rotation.cosines));
}

/* With a pixel for each head, the norm is an ordinary one. */
static Node *norm_and_rotate(Net *net, const char *name, Node *x, VitBlock block)
{
    Shape by_head = {x->shape.n, x->shape.w, block.heads, x->shape.c / block.heads};
    Node *heads = net_layer_norm(net, name, op_reshape(x, by_head), block.epsilon);
    return op_reshape(rotate(heads, block.rotation), x->shape);
}

static Node *attend(Net *net, Node *x, VitBlock block)
{
    int width = x->shape.c;
    Node *all = net_linear(net, "attention.attention.qkv", x, ATTENTION_ROLES * width);
    if (!block.rotation.sines)
        return op_attention(all, NULL, block.heads);
    Node *queries = norm_and_rotate(net, "attention.q_norm", op_channels(all, 0, width), block);
    Node *keys = norm_and_rotate(net, "attention.k_norm", op_channels(all, width, width), block);
    Node *source[] = {keys, op_channels(all, 2 * width, width)};
    return op_attention(queries, op_join(source, COUNT_OF(source), JOIN_CHANNELS), block.heads);
}

/* Scaling the weights of a branch's last layer is the same as scaling its result. */
static Node *end_branch(Net *net, const char *name, const char *scale_name, Node *x, int width,
                        VitBlock block)
{
    Node *scale = net_offsets(net, scale_name, (Shape){1, 1, 1, width}, block.first_scale);
    if (!block.scales_weights)
        return op_multiply(net_linear(net, name, x, width), scale);
    Node *weights = net_weights(net, name, (Shape){1, 1, x->shape.c, width});
    Node *bias = net_bias(net, name, width);
    return op_convolution(x, op_multiply(weights, scale), op_multiply(bias, scale), 1, 0);
}

Node *vit_block(Net *net, Node *tokens, VitBlock block)
{
    int width = tokens->shape.c;
    net->layer++;
    Node *y = attend(net, net_layer_norm(net, "norm1", tokens, block.epsilon), block);
    y = end_branch(net, "attention.output.dense", "layer_scale1.lambda1", y, width, block);
    tokens = op_add(tokens, y);

    y = net_layer_norm(net, "norm2", tokens, block.epsilon);
    Node *hidden = net_linear(net, "mlp.fc1", y, MLP_RATIO * width);
    y = end_branch(net, "mlp.fc2", "layer_scale2.lambda1", op_gelu(hidden), width, block);
    Node *last_layer = block.scales_weights ? y : y->inputs[0];
    hidden->outliers = last_layer->outliers = block.outliers;
    return op_add(tokens, y);
}

Node *vit_tokens(Node *special, Node *patches)
{
    Shape grid = patches->shape;
    Node *parts[] = {op_expand(special, (Shape){grid.n, 1, special->shape.w, grid.c}),
                     op_regrid(patches, 1, grid.h * grid.w)};
    return op_join(parts, COUNT_OF(parts), JOIN_COLUMNS);
}

Node *vit_patches(Node *tokens, int grid)
{
    Shape all = tokens->shape, patches = {all.n, 1, grid * grid, all.c};
    return op_regrid(op_crop(tokens, (Shape){.w = all.w - patches.w}, patches), grid, grid);
}
