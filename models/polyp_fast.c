/* polyp-fast: a small convolutional trunk under narrow heads. */
#include "models/modules.h"

static Heads build(Net *net, Node *image)
{
    Node *features[SKIPS];
    mobilenet_v4_small(net, op_standardize(image, IMAGENET), features);
    return guided_heads(net, features, (GuidedWidths){{16, 16, 16, 16}, {32, 32, 32, 32}});
}

const Architecture polyp_fast = {
    .name = "polyp-fast",
    .summary = "MobileNetV4-small, a depth head, GPM on four skips and a feature pyramid",
    .trunk = "timm/mobilenetv4_conv_small.e2400_r224_in1k",
    .input_size = 256,
    .size_multiple = 32,
    .promptable = true,
    .build = build,
};
