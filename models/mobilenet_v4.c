/* MobileNetV4-Conv-Small (Qin et al., 2024), without its classifier. Tensors have timm's names, so
 * that its checkpoint can be imported. */
#include "models/modules.h"

/* A plain convolution, or else a universal inverted bottleneck: depthwise, expand, depthwise,
 * project, in which either depthwise layer may be left out. */
typedef struct {
    int stage, channels, stride;
    int plain_size;
    int start_size, expanded, middle_size;
} Block;

static const Block blocks[] = {
    {0, 32, 2, .plain_size = 3},
    {0, 32, 1, .plain_size = 1},

    {1, 96, 2, .plain_size = 3},
    {1, 64, 1, .plain_size = 1},

    {2, 96, 2, .start_size = 5, .expanded = 192, .middle_size = 5},
    {2, 96, 1, .expanded = 192, .middle_size = 3},
    {2, 96, 1, .expanded = 192, .middle_size = 3},
    {2, 96, 1, .expanded = 192, .middle_size = 3},
    {2, 96, 1, .expanded = 192, .middle_size = 3},
    {2, 96, 1, .start_size = 3, .expanded = 384},

    {3, 128, 2, .start_size = 3, .expanded = 576, .middle_size = 3},
    {3, 128, 1, .start_size = 5, .expanded = 512, .middle_size = 5},
    {3, 128, 1, .expanded = 512, .middle_size = 5},
    {3, 128, 1, .expanded = 384, .middle_size = 5},
    {3, 128, 1, .expanded = 512, .middle_size = 3},
    {3, 128, 1, .expanded = 512, .middle_size = 3},

    {4, 960, 1, .plain_size = 1},
};

static Node *plain(Net *net, const char *name, Node *x, Layer layer)
{
    return net_batch_norm(net, "bn1", net_convolution(net, name, x, layer), RELU);
}

static Node *bottleneck(Net *net, Node *input, const Block *block)
{
    Node *x = input;
    if (block->start_size) {
        Layer layer = {.size = block->start_size, .depthwise = true};
        x = net_convolution_norm(net, "dw_start", x, layer, LINEAR);
    }
    x = net_convolution_norm(net, "pw_exp", x, (Layer){block->expanded}, RELU);
    if (block->middle_size) {
        Layer layer = {.size = block->middle_size, .stride = block->stride, .depthwise = true};
        x = net_convolution_norm(net, "dw_mid", x, layer, RELU);
    }
    x = net_convolution_norm(net, "pw_proj", x, (Layer){block->channels}, LINEAR);
    return shape_equal(x->shape, input->shape) ? op_add(x, input) : x;
}

void mobilenet_v4_small(Net *net, Node *image, Node *skips[SKIPS])
{
    static const char *const names[SKIPS] = {"skip0", "skip1", "skip2", "skip3"};
    size_t outer = net_enter(net, TRUNK_SCOPE);
    Node *x = plain(net, "conv_stem", image, (Layer){32, 3, 2});

    for (int i = 0, in_stage = 0, skip = -1; i < (int)COUNT_OF(blocks); i++, in_stage++) {
        const Block *block = &blocks[i];
        if (i > 0 && block->stage != blocks[i - 1].stage)
            in_stage = 0;
        size_t trunk = net_enter(net, "blocks.%d.%d", block->stage, in_stage);
        x = block->plain_size
                ? plain(net, "conv", x, (Layer){block->channels, block->plain_size, block->stride})
                : bottleneck(net, x, block);
        net_leave(net, trunk);

        /* A skip is the last map of its size. */
        skip += block->stride == 2;
        skips[skip] = x;
    }
    for (int i = 0; i < SKIPS; i++)
        node_name(skips[i], names[i]);
    net_leave(net, outer);
}
