/* PVTv2-b2 (Wang et al., 2022): a transformer in four stages, each on a coarser grid. Keys and
 * values always come from the coarsest grid, which keeps attention cheap, and a depthwise
 * convolution in each MLP takes the place of a table of positions. */
#include "models/modules.h"

typedef struct {
    int channels, blocks, heads;
    int reduction; /* of the grid, for keys and values */
    int mlp_ratio;
} PvtStage;

static const PvtStage STAGES[SKIPS] = {
    {64, 3, 1, 8, 8},
    {128, 4, 2, 4, 8},
    {320, 6, 5, 2, 4},
    {512, 3, 8, 1, 4},
};

static const float EPSILON = 1e-6f, EPSILON_AFTER_CONVOLUTION = 1e-5f;
static const float DROP_CHANCE_STEP = 0.1f / 15; /* from block to block */

static Node *attend(Net *net, Node *x, PvtStage stage)
{
    int channels = x->shape.c, reduction = stage.reduction;
    Node *queries = net_linear(net, "attn.q", x, channels);
    if (reduction > 1) {
        Layer reduce = {channels, reduction, reduction, .bias = true, .unpadded = true};
        x = net_convolution(net, "attn.sr", x, reduce);
        x = net_layer_norm(net, "attn.norm", x, EPSILON_AFTER_CONVOLUTION);
    }
    x = op_attention(queries, net_linear(net, "attn.kv", x, 2 * channels), stage.heads);
    return net_linear(net, "attn.proj", x, channels);
}

static Node *block(Net *net, Node *x, PvtStage stage, float drop_chance)
{
    int channels = x->shape.c;
    Node *y = attend(net, net_layer_norm(net, "norm1", x, EPSILON), stage);
    x = op_add(x, net_drop_path(net, y, drop_chance));

    y = net_layer_norm(net, "norm2", x, EPSILON);
    y = net_linear(net, "mlp.fc1", y, stage.mlp_ratio * channels);
    y = net_convolution(net, "mlp.dwconv", y, (Layer){.size = 3, .depthwise = true, .bias = true});
    y = net_linear(net, "mlp.fc2", op_gelu(y), channels);
    return op_add(x, net_drop_path(net, y, drop_chance));
}

void pvt_v2_b2(Net *net, Node *image, Node *skips[SKIPS])
{
    Node *x = image;
    for (int i = 0, depth = 0; i < SKIPS; i++) {
        size_t outer = net_enter(net, TRUNK_SCOPE ".stages.%d", i);
        net->layer = i;
        int stride = i == 0 ? 4 : 2;
        Layer patches = {net_channels(net, STAGES[i].channels), 2 * stride - 1, stride,
                         .bias = true};
        x = net_convolution(net, "downsample.proj", x, patches);
        x = net_layer_norm(net, "downsample.norm", x, EPSILON_AFTER_CONVOLUTION);
        for (int j = 0; j < STAGES[i].blocks; j++) {
            size_t stage = net_enter(net, "blocks.%d", j);
            x = block(net, x, STAGES[i], depth++ * DROP_CHANCE_STEP);
            net_leave(net, stage);
        }
        skips[i] = x = net_layer_norm(net, "norm", x, EPSILON);
        net_leave(net, outer);
    }
}
