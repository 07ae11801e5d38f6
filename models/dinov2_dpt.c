/* dinov2-dpt: depth alone, from DINOv2-S under a lighter DPT neck, which has one residual unit for
 * each tap and stops at the size of the finest. */
#include "models/vit.h"

enum {
    FUSION_CHANNELS = 64
};

static Heads build(Net *net, Node *image)
{
    Node *taps[SKIPS], *fused = NULL;
    dinov2_small(net, op_standardize(image, IMAGENET), taps);
    for (int i = SKIPS - 1; i >= 0; i--) {
        size_t outer = net_enter(net, "neck.%d", i);
        Node *x = net_linear(net, "projection", taps[i], 48 << i);
        x = dpt_reassemble(net, x, i, FUSION_CHANNELS);
        if (fused)
            x = op_add(x, op_resize(fused, x->shape.h, x->shape.w));
        fused = dpt_residual_unit(net, x, LINEAR);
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
