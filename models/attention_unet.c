/* Attention U-Net (Oktay et al., 2018): what rises from below decides how much of each pixel of a
 * skip gets through. The rest is unet-bilinear, so that the gates are the only difference. */
#include "models/modules.h"

static Node *gate(Net *net, Node *skip, Node *below)
{
    size_t outer = net_enter(net, "gate");
    Layer halving = {skip->shape.c / 2, .bias = true};
    Node *of_below = net_convolution_norm(net, "below", below, halving, LINEAR);
    Node *of_skip = net_convolution_norm(net, "skip", skip, halving, LINEAR);
    Node *both = op_relu(op_add(of_below, of_skip));
    Node *score = net_convolution_norm(net, "score", both, (Layer){1, .bias = true}, LINEAR);
    net_leave(net, outer);
    return op_multiply(skip, op_sigmoid(score));
}

static Heads build(Net *net, Node *image)
{
    return unet_build_bilinear(net, image, (UnetParts){unet_double_convolution, gate});
}

WITH_AND_WITHOUT_GPM(attention_unet, "attention-unet", "U-Net with gates on its skips", UNET_FIELDS,
                     .build = build);
