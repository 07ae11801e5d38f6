/* U-Net v2 (Peng et al., 2023) and VM-UNetV2 (Zhang et al., 2024): one head on two trunks.
 *
 * The skips are gated and brought to one width. Semantics and Detail Infusion (SDI) then makes each
 * the product of all four, at its own size. In a "-gpm" variant, GPM takes the place of the gates
 * and of SDI, which is the only reading that fits the GPM paper's counts. */
#include "models/modules.h"

enum {
    STRIDE = 4 /* of the finest skip */
};

static void infuse(Net *net, Node *maps[SKIPS])
{
    Node *sources[SKIPS] = {maps[0], maps[1], maps[2], maps[3]};
    for (int i = 0; i < SKIPS; i++) {
        Shape shape = sources[i]->shape;
        for (int j = 0; j < SKIPS; j++) {
            size_t outer = net_enter(net, "sdi.%d.%d", i, j);
            Node *x =
                op_resize_by(sources[j], j < i ? FILTER_AREA : FILTER_ALIGNED, shape.h, shape.w);
            x = net_convolution(net, "conv", x, (Layer){shape.c, 3, .bias = true});
            maps[i] = j == 0 ? x : op_multiply(maps[i], x);
            net_leave(net, outer);
        }
    }
}

static void refine(Net *net, Node *skips[SKIPS], int channels)
{
    static const char *const names[SKIPS] = {"skip0", "skip1", "skip2", "skip3"};
    for (int i = 0; i < SKIPS; i++) {
        size_t outer = net_enter(net, "skip.%d", i);
        Node *x = node_name(skips[i], names[i]);
        if (!net->prior)
            x = gate_pixels(net, gate_channels(net, x));
        skips[i] = net_convolution_norm(net, "project", x, (Layer){channels}, LINEAR);
        net_leave(net, outer);
    }
    if (net->prior)
        gpm_refine(net, (Gpm){channels}, net->prior, skips);
    else
        infuse(net, skips);
}

static Node *enlarge(Node *x, int factor)
{
    return op_resize(x, factor * x->shape.h, factor * x->shape.w);
}

/* Gives logits from each level, of which both models use the two finest. The published counts
 * include the others, and a fourth enlarging layer that nothing applies. */
static void decode(Net *net, Node *skips[SKIPS], int published_channels, Node *logits[SKIPS])
{
    int channels = net_channels(net, published_channels);
    Layer doubling = {channels, 4, 2};
    refine(net, skips, channels);
    net_weights(net, "idle", (Shape){doubling.size, doubling.size, channels, channels});
    Node *x = NULL;
    for (int i = SKIPS - 1; i >= 0; i--) {
        size_t outer = net_enter(net, "up.%d", i);
        x = x ? op_add(net_transposed_convolution(net, "enlarge", x, doubling), skips[i])
              : skips[i];
        logits[i] = enlarge(net_linear(net, "head", x, 1), STRIDE);
        net_leave(net, outer);
    }
}

static Heads build_unet_v2(Net *net, Node *image)
{
    Node *skips[SKIPS], *logits[SKIPS];
    pvt_v2_b2(net, op_standardize(image, IMAGENET), skips);
    decode(net, skips, 32, logits);
    return (Heads){op_add(logits[0], enlarge(logits[1], 2)), .supervised = {logits[0], logits[1]}};
}

/* As published, it stretches each image to 0..255 in place of standardising it. */
static Heads build_vm_unet_v2(Net *net, Node *image)
{
    Node *skips[SKIPS], *logits[SKIPS];
    Node *plain = op_standardize(image, (Standardization){.deviation = {1, 1, 1}});
    vmamba(net, op_affine(op_stretch(plain), 255, 0), skips);
    decode(net, skips, 48, logits);
    Node *doubled =
        net_transposed_convolution(net, "merge", logits[1], (Layer){1, 3, 2, .bias = true});
    return (Heads){op_add(logits[0], op_crop(doubled, (Shape){0, 1, 1, 0}, logits[0]->shape))};
}

#define SHARED_FIELDS .input_size = 256, .size_multiple = 32, .scalable = true

WITH_AND_WITHOUT_GPM(unet_v2, "unet-v2", "U-Net v2, on PVTv2-b2", .trunk = "timm/pvt_v2_b2.in1k",
                     SHARED_FIELDS, .build = build_unet_v2);

WITH_AND_WITHOUT_GPM(vm_unet_v2, "vm-unet-v2", "VM-UNetV2, on VMamba's selective scans",
                     .trunk = "vmamba_small_e238_ema", SHARED_FIELDS, .build = build_vm_unet_v2);
