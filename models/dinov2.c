/* DINOv2 (Oquab et al., 2023): a vision transformer on patches of 14 pixels. A class token comes
 * before them, and in some sizes registers, which have no position. */
#include "models/vit.h"

enum {
    PUBLISHED_GRID = 37 /* of the position table */
};

static Node *embed(Net *net, Node *image, Dinov2 size)
{
    size_t outer = net_enter(net, "embeddings");
    int width = size.width;
    Layer projection = {width, DINOV2_PATCH, DINOV2_PATCH, .bias = true, .unpadded = true};
    Node *patches = net_convolution(net, "patch_embeddings.projection", image, projection);
    Shape token = {1, 1, 1, width}, table = {1, 1, 1 + PUBLISHED_GRID * PUBLISHED_GRID, width};
    Node *class = net_offsets(net, "cls_token", token, 0);
    Node *positions = net_offsets(net, "position_embeddings", table, 0);

    int grid = patches->shape.h;
    Node *places = op_resize_by(vit_patches(positions, PUBLISHED_GRID), size.filter, grid, grid);
    Node *special = op_add(class, op_crop(positions, (Shape){0}, token));
    if (size.registers > 0) {
        Shape registers = {1, 1, size.registers, width};
        Node *parts[] = {special, net_offsets(net, "register_tokens", registers, 0)};
        special = op_join(parts, COUNT_OF(parts), JOIN_COLUMNS);
    }
    net_leave(net, outer);
    return vit_tokens(special, op_add(patches, places));
}

void dinov2(Net *net, Node *image, Dinov2 size, Node *taps[SKIPS])
{
    Node *x = embed(net, image, size);
    for (int i = 0; i < size.blocks; i++) {
        size_t outer = net_enter(net, "encoder.layer.%d", i);
        /* In int8, the small size's first perceptron errs twice as much as all the rest. */
        size.block.outliers = i == 0;
        taps[i * SKIPS / size.blocks] = x = vit_block(net, x, size.block);
        net_leave(net, outer);
    }
    for (int i = 0; i < SKIPS; i++) {
        Node *patches = vit_patches(taps[i], image->shape.h / DINOV2_PATCH);
        taps[i] = net_layer_norm(net, "layernorm", patches, DINOV2_EPSILON);
    }
}

void dinov2_keep_mask_token(Net *net, int width)
{
    net_offsets(net, "embeddings.mask_token", (Shape){1, 1, 1, width}, 0);
}

void dinov2_small(Net *net, Node *image, Node *taps[SKIPS])
{
    static const char *const names[SKIPS] = {"tap0", "tap1", "tap2", "tap3"};
    Dinov2 small = {
        .width = net_channels(net, 384),
        .blocks = 12,
        .filter = FILTER_BICUBIC,
        .block = {.heads = 6, DINOV2_EPSILON, .first_scale = 1, .scales_weights = true},
    };
    size_t outer = net_enter(net, TRUNK_SCOPE);
    dinov2(net, image, small, taps);
    net_leave(net, outer);
    for (int i = 0; i < SKIPS; i++)
        node_name(taps[i], names[i]);
}
