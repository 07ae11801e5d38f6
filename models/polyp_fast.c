/* polyp-fast: one small trunk feeds two pyramids. The narrow one estimates depth, which guides the
 * other's skips through GPM before they are decoded into the mask. */
#include "models/modules.h"

enum {
    DEPTH_CHANNELS = 16,
    MASK_CHANNELS = 32,
};

static Heads build(Net *net, Node *image)
{
    Node *features[SKIPS], *skips[SKIPS];
    mobilenet_v4_small(net, image, features);

    size_t outer = net_enter(net, "depth");
    pyramid_project(net, features, DEPTH_CHANNELS, skips);
    Node *log_depth = pyramid_decode(net, skips);
    net_leave(net, outer);

    net_enter(net, "mask");
    pyramid_project(net, features, MASK_CHANNELS, skips);
    gpm_refine(net, (Gpm){MASK_CHANNELS, .residual = true}, op_exp(log_depth), skips);
    Node *logits = pyramid_decode(net, skips);
    net_leave(net, outer);
    return (Heads){logits, log_depth};
}

const Architecture polyp_fast = {
    .name = "polyp-fast",
    .summary = "MobileNetV4-small, a depth head, GPM on four skips and a feature pyramid",
    .trunk = "timm/mobilenetv4_conv_small.e2400_r224_in1k",
    .input_size = 256,
    .size_multiple = 32,
    .build = build,
};
