/* U-Net (Ronneberger et al., 2015), with batch norms and padding. The GPM paper's enlarges by
 * transposed convolutions; the comparison paper's interpolates, and has a bottom half as wide. */
#include "models/modules.h"

static Heads build_transposed(Net *net, Node *image)
{
    Node *levels[SKIPS + 1];
    unet_encode(net, image, unet_double_convolution, (int[]){64, 128, 256, 512, 1024}, levels);
    Node *x = levels[SKIPS];
    for (int i = SKIPS - 1; i >= 0; i--) {
        size_t outer = net_enter(net, "up.%d", i);
        int channels = levels[i]->shape.c;
        x = net_transposed_convolution(net, "enlarge", x, (Layer){channels, 2, 2, .bias = true});
        x = op_join((Node *[]){levels[i], x}, 2, JOIN_CHANNELS);
        x = unet_double_convolution(net, x, channels, channels);
        net_leave(net, outer);
    }
    return (Heads){net_linear(net, "head", x, 1)};
}

static Heads build_bilinear(Net *net, Node *image)
{
    return unet_build_bilinear(net, image, (UnetParts){unet_double_convolution});
}

WITH_AND_WITHOUT_GPM(unet, "unet", "U-Net with transposed convolutions", UNET_FIELDS,
                     .build = build_transposed);
WITH_AND_WITHOUT_GPM(unet_bilinear, "unet-bilinear", "U-Net with bilinear enlarging", UNET_FIELDS,
                     .build = build_bilinear);
