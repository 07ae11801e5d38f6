/* polyp: a transformer knows what is there, but sees it in patches of 14 pixels. So its tokens make
 * the two coarse skips, and a few convolutions on the image itself give the fine ones their edges.
 */
#include "models/modules.h"

enum {
    TOKEN_CHANNELS = 192,
    FINE_CHANNELS = 64,
};

/* The image is first enlarged to 16 pixels a patch, so that halving it meets the tokens' grid. */
static void find_edges(Net *net, Node *image, Node *features[2])
{
    int size = image->shape.h / DINOV2_PATCH * 16;
    Node *x = net_convolution_norm(net, "0", op_resize(image, size, size), (Layer){16, 3, 2}, RELU);
    features[0] = net_convolution_norm(net, "1", x, (Layer){32, 3, 2}, RELU);
    features[1] = net_convolution_norm(net, "2", features[0], (Layer){FINE_CHANNELS, 3, 2}, RELU);
}

static Node *merge_taps(Net *net, Node *const taps[SKIPS])
{
    Node *sum = NULL;
    for (int i = 0; i < SKIPS; i++) {
        size_t outer = net_enter(net, "%d", i);
        Node *part = net_convolution(net, "tap", taps[i], (Layer){TOKEN_CHANNELS});
        sum = sum ? op_add(sum, part) : part;
        net_leave(net, outer);
    }
    return net_batch_norm(net, "bn", sum, RELU);
}

static Heads build(Net *net, Node *bytes)
{
    Node *image = op_standardize(bytes, IMAGENET), *taps[SKIPS], *features[SKIPS];
    dinov2_small(net, image, taps);

    size_t outer = net_enter(net, "stem");
    find_edges(net, image, features);
    net_leave(net, outer);

    net_enter(net, "neck");
    Node *tokens = features[2] = merge_taps(net, taps);
    Node *quarters = net_transposed_convolution(net, "up", tokens, (Layer){FINE_CHANNELS, 2, 2});
    features[1] = op_add(features[1], net_batch_norm(net, "up", quarters, RELU));
    features[3] = net_convolution_norm(net, "down", tokens, (Layer){128, 3, 2}, RELU);
    net_leave(net, outer);
    return guided_heads(net, features, (GuidedWidths){{16, 32, 64, 64}, {32, 64, 128, 128}});
}

const Architecture polyp = {
    .name = "polyp",
    .summary = "DINOv2-S with a fine stem, a depth head, GPM on four skips and a feature pyramid",
    .trunk = "facebook/dinov2-small",
    .input_size = 336,
    .size_multiple = 2 * DINOV2_PATCH,
    .transformer = true,
    .promptable = true,
    .build = build,
};
