/* VMamba (Liu et al., 2024) in its first form, cut to VM-UNetV2's depth. In place of attention, a
 * block scans the map along four routes, each with weights of its own, and adds the results. A
 * tensor holds the weights of all four, side by side. */
#include "base/numbers.h"
#include "models/modules.h"

enum {
    STEM_CHANNELS = 96,
    PATCH = 4,
    EXPANSION = 2,
    CHANNELS_PER_RANK = 16, /* of the product that gives the steps */
};

static const int BLOCKS[SKIPS] = {2, 2, 9, 2};
static const float EPSILON = 1e-5f;
static const float DROP_CHANCE_STEP = 0.2f / 14; /* from block to block */

static Node *silu(Node *x)
{
    return op_multiply(x, op_sigmoid(x));
}

/* Its softplus is from 0.001 to 0.1, so that memories are of all lengths. */
static float first_step(Random *random, Shape at)
{
    (void)at;
    return logf(expm1f(random_ratio(random, 0.001f, 0.1f)));
}

static float first_log_rate(Random *random, Shape at)
{
    (void)random;
    return logf(at.w + 1);
}

static Node *share_of(Node *x, int index, int count)
{
    int channels = x->shape.c / count;
    return op_channels(x, index * channels, channels);
}

static Node *scan_four_ways(Net *net, Node *x, int rank)
{
    int channels = x->shape.c, all = SCAN_ROUTES * channels, selected = rank + SCAN_COUPLINGS;
    Shape by_route = {1, 1, SCAN_ROUTES, channels};
    Node *selections = net_convolution(net, "x_proj", x, (Layer){SCAN_ROUTES * selected});
    Node *weights = net_weights(net, "dt_projs", (Shape){1, 1, rank, all});
    Node *biases = net_drawn_offsets(net, "dt_projs_bias", by_route, first_step);
    Node *rates = net_drawn_offsets(net, "A_logs", (Shape){1, 1, SCAN_STATES, all}, first_log_rate);
    Node *bypasses = op_reshape(net_offsets(net, "Ds", (Shape){1, 1, 1, all}, 1), by_route);

    Shape row = {1, 1, 1, channels};
    Node *y = op_multiply(x, op_sum(bypasses, row));
    for (int route = 0; route < SCAN_ROUTES; route++) {
        Node *steps = op_convolution(op_channels(selections, route * selected, rank),
                                     share_of(weights, route, SCAN_ROUTES),
                                     op_crop(biases, (Shape){.w = route}, row), 1, 0);
        Node *couplings = op_channels(selections, route * selected + rank, SCAN_COUPLINGS);
        y = op_add(y, op_scan(x, steps, couplings, share_of(rates, route, SCAN_ROUTES), route));
    }
    return y;
}

/* One published layer gives the map to scan and its gate. Its weights are the cheaper to halve. */
static Node *mix(Net *net, Node *x)
{
    size_t outer = net_enter(net, "self_attention");
    int channels = x->shape.c;
    Node *both = net_weights(net, "in_proj", (Shape){1, 1, channels, 2 * EXPANSION * channels});
    Node *y = op_convolution(x, share_of(both, 0, 2), NULL, 1, 0);
    y = net_convolution(net, "conv2d", y, (Layer){.size = 3, .depthwise = true, .bias = true});
    y = scan_four_ways(net, silu(y), divide_up(channels, CHANNELS_PER_RANK));
    y = net_layer_norm(net, "out_norm", y, EPSILON);
    Node *gate = silu(op_convolution(x, share_of(both, 1, 2), NULL, 1, 0));
    y = net_convolution(net, "out_proj", op_multiply(y, gate), (Layer){channels});
    net_leave(net, outer);
    return y;
}

/* Cuts the pixels into runs of that length, and lays every second over the one before. */
static Node *pair_up(Node *x, int run)
{
    Shape half = {x->shape.n, x->shape.h * x->shape.w / (2 * run), run, x->shape.c};
    x = op_regrid(x, half.h, 2 * run);
    Node *halves[] = {op_crop(x, (Shape){0}, half), op_crop(x, (Shape){.w = run}, half)};
    return op_join(halves, COUNT_OF(halves), JOIN_CHANNELS);
}

static Node *merge_patches(Net *net, Node *x)
{
    Shape shape = x->shape;
    x = op_regrid(pair_up(pair_up(x, shape.w), 1), shape.h / 2, shape.w / 2);
    x = net_layer_norm(net, "downsample.norm", x, EPSILON);
    return net_convolution(net, "downsample.reduction", x, (Layer){2 * shape.c});
}

/* As published, the skips are the stages' inputs, so nothing reads the last stage. It is in the
 * weight file and in the counts, but no plan runs it. */
void vmamba(Net *net, Node *image, Node *skips[SKIPS])
{
    size_t outer = net_enter(net, TRUNK_SCOPE);
    Layer patches = {net_channels(net, STEM_CHANNELS), PATCH, PATCH, .bias = true,
                     .unpadded = true};
    Node *x = net_convolution(net, "patch_embed.proj", image, patches);
    x = net_layer_norm(net, "patch_embed.norm", x, EPSILON);
    for (int i = 0, depth = 0; i < SKIPS; i++) {
        size_t trunk = net_enter(net, "layers.%d", i);
        net->layer = min_int(i + 1, SKIPS - 1);
        skips[i] = x;
        for (int j = 0; j < BLOCKS[i]; j++) {
            size_t stage = net_enter(net, "blocks.%d", j);
            Node *y = mix(net, net_layer_norm(net, "ln_1", x, EPSILON));
            x = op_add(x, net_drop_path(net, y, depth++ * DROP_CHANCE_STEP));
            net_leave(net, stage);
        }
        if (i < SKIPS - 1)
            x = merge_patches(net, x);
        net_leave(net, trunk);
    }
    net_leave(net, outer);
}
