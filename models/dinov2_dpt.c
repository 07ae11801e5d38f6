/* dinov2-dpt: depth alone, from DINOv2-S under a dense prediction transformer's neck (Ranftl et
 * al., 2021). Each tap is brought to a size of its own, and they are fused from the coarsest up. */
#include "models/modules.h"

enum {
    FUSION_CHANNELS = 64
};

static const Layer FUSING = {FUSION_CHANNELS, 3, .bias = true};

/* To four times, twice, once and half the tokens' grid. */
static Node *reassemble(Net *net, Node *tap, int level)
{
    int channels = 48 << level, factor = 4 >> level;
    Node *x = net_linear(net, "projection", tap, channels);
    if (factor > 1)
        x = net_transposed_convolution(net, "resize", x,
                                       (Layer){channels, factor, factor, .bias = true});
    if (factor < 1)
        x = net_convolution(net, "resize", x, (Layer){channels, 3, 2, .bias = true});
    return net_convolution(net, "conv", x, (Layer){FUSION_CHANNELS, 3});
}

static Node *residual_unit(Net *net, Node *x)
{
    Node *y = net_convolution(net, "convolution1", op_relu(x), FUSING);
    return op_add(x, net_convolution(net, "convolution2", op_relu(y), FUSING));
}

static Heads build(Net *net, Node *image)
{
    Node *taps[SKIPS], *fused = NULL;
    dinov2_small(net, op_standardize(image, IMAGENET), taps);
    for (int i = SKIPS - 1; i >= 0; i--) {
        size_t outer = net_enter(net, "neck.%d", i);
        Node *x = reassemble(net, taps[i], i);
        if (fused)
            x = op_add(x, op_resize(fused, x->shape.h, x->shape.w));
        fused = residual_unit(net, x);
        net_leave(net, outer);
    }
    Node *x = op_relu(net_convolution(net, "head.conv1", fused, (Layer){32, 3, .bias = true}));
    return (Heads){.log_depth = net_linear(net, "head.conv2", x, 1)};
}

const Architecture dinov2_dpt = {
    .name = "dinov2-dpt",
    .summary = "depth alone: DINOv2-S under a DPT neck",
    .trunk = "facebook/dinov2-small",
    .input_size = 224,
    .size_multiple = 2 * DINOV2_PATCH,
    .transformer = true,
    .build = build,
};
