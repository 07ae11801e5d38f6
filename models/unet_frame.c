/* What the U-Nets share: an encoder of five levels with max pooling between them, and the decoder
 * that enlarges without weights. */
#include "models/modules.h"

enum {
    PRIOR_CHANNELS = 32
};

Node *unet_double_convolution(Net *net, Node *x, int middle, int out)
{
    x = net_convolution_norm(net, "0", x, (Layer){middle, 3}, RELU);
    return net_convolution_norm(net, "1", x, (Layer){out, 3}, RELU);
}

void unet_encode(Net *net, Node *image, UnetBlock *block, const int published[SKIPS + 1],
                 Node *levels[SKIPS + 1])
{
    for (int i = 0; i <= SKIPS; i++) {
        size_t outer = net_enter(net, "down.%d", i);
        Node *x = i == 0 ? op_standardize(image, IMAGENET) : op_max_pool(levels[i - 1]);
        int channels = net_channels(net, published[i]);
        levels[i] = block(net, x, channels, channels);
        net_leave(net, outer);
    }
    if (net->prior)
        gpm_refine(net, (Gpm){net_channels(net, PRIOR_CHANNELS)}, net->prior, levels);
}

Node *unet_enlarge(Node *x)
{
    return op_resize_by(x, FILTER_ALIGNED, 2 * x->shape.h, 2 * x->shape.w);
}

/* Each block narrows to the next skip's width, since enlarging cannot. */
Heads unet_build_bilinear(Net *net, Node *image, UnetParts parts)
{
    Node *levels[SKIPS + 1];
    unet_encode(net, image, parts.block, (int[]){64, 128, 256, 512, 512}, levels);
    Node *x = levels[SKIPS];
    for (int i = SKIPS - 1; i >= 0; i--) {
        size_t outer = net_enter(net, "up.%d", i);
        Node *below = unet_enlarge(x);
        Node *skip = parts.gate ? parts.gate(net, levels[i], below) : levels[i];
        Node *joined = op_join((Node *[]){skip, below}, 2, JOIN_CHANNELS);
        x = parts.block(net, joined, skip->shape.c, levels[i > 0 ? i - 1 : 0]->shape.c);
        net_leave(net, outer);
    }
    return (Heads){net_linear(net, "head", x, 1)};
}
