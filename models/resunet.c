/* ResU-Net, as the comparison paper describes it: unet-bilinear with ResNet's basic blocks. */
#include "models/modules.h"

static Node *residual_block(Net *net, Node *x, int middle, int out)
{
    Node *y = net_convolution_norm(net, "0", x, (Layer){middle, 3}, RELU);
    y = net_convolution_norm(net, "1", y, (Layer){out, 3}, LINEAR);
    if (x->shape.c != out)
        x = net_convolution_norm(net, "shortcut", x, (Layer){out}, LINEAR);
    return op_relu(op_add(y, x));
}

static Heads build(Net *net, Node *image)
{
    return unet_build_bilinear(net, image, (UnetParts){residual_block});
}

WITH_AND_WITHOUT_GPM(resunet, "resunet", "U-Net with residual blocks", UNET_FIELDS, .build = build);
