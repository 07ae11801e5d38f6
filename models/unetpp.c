/* U-Net++ (Zhou et al., 2018): a decoder rises from every level of the encoder. Block (i, j) reads
 * all earlier blocks of level i, and block (i + 1, j - 1) from below. */
#include "models/modules.h"

/* The norms make the biases idle, but the published counts include them. */
static Node *block(Net *net, Node *x, int middle, int out)
{
    x = net_convolution_norm(net, "0", x, (Layer){middle, 3, .bias = true}, RELU);
    return net_convolution_norm(net, "1", x, (Layer){out, 3, .bias = true}, RELU);
}

/* Gives the top of each decoder, the shallowest first. */
static void build_decoders(Net *net, Node *image, Node *tops[SKIPS])
{
    Node *levels[SKIPS + 1], *blocks[SKIPS + 1][SKIPS + 1];
    unet_encode(net, image, block, (int[]){32, 64, 128, 256, 512}, levels);
    for (int i = 0; i <= SKIPS; i++)
        blocks[i][0] = levels[i];

    for (int decoder = 1; decoder <= SKIPS; decoder++) {
        for (int j = 1; j <= decoder; j++) {
            int i = decoder - j, channels = levels[i]->shape.c;
            size_t outer = net_enter(net, "up.%d.%d", i, j);
            blocks[i][j] = unet_enlarge(blocks[i + 1][j - 1]); /* until the block takes its place */
            blocks[i][j] = block(net, op_join(blocks[i], j + 1, JOIN_CHANNELS), channels, channels);
            net_leave(net, outer);
        }
        tops[decoder - 1] = blocks[0][decoder];
    }
}

static Heads build_plain(Net *net, Node *image)
{
    Node *tops[SKIPS];
    build_decoders(net, image, tops);
    return (Heads){net_linear(net, "head", tops[SKIPS - 1], 1)};
}

/* Every decoder learns the mask, and the deepest gives the answer. */
static Heads build_supervised(Net *net, Node *image)
{
    Node *tops[SKIPS];
    build_decoders(net, image, tops);
    Heads heads = {0};
    for (int i = 0; i < SKIPS; i++) {
        size_t outer = net_enter(net, "heads.%d", i);
        heads.logits = heads.supervised[i] = net_linear(net, "head", tops[i], 1);
        net_leave(net, outer);
    }
    return heads;
}

WITH_AND_WITHOUT_GPM(unetpp, "unetpp", "U-Net++", UNET_FIELDS, .build = build_plain);
WITH_AND_WITHOUT_GPM(unetpp_ds, "unetpp-ds", "U-Net++ with deep supervision", UNET_FIELDS,
                     .build = build_supervised);
