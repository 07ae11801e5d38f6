/* Depth Anything V2 Small (Yang et al., 2024): DINOv2-S under a DPT. It gives nearness, which is
 * inverse depth in no fixed unit, and 0 for whatever is too far to tell. */
#include "models/vit.h"

static const Dpt DECODER = {{48, 96, 192, 384}, 64, LINEAR, .outputs = 1};

/* Of the frame's mean nearness. It is added, so that no pixel is infinitely far. */
static const float HORIZON = 0.05f;

static Node *frame_mean(Node *x)
{
    return op_affine(op_sum(x, (Shape){x->shape.n, 1, 1, 1}), 1.0f / (x->shape.h * x->shape.w), 0);
}

/* Less its mean, as the loss expects. */
static Node *log_depth_of(Node *nearness)
{
    Node *logs = op_log(op_add(nearness, op_affine(frame_mean(nearness), HORIZON, 1e-6f)));
    return op_subtract(frame_mean(logs), logs);
}

/* Nothing reads them, but the published checkpoint and count include them. */
static void keep_idle_tensors(Net *net, int width)
{
    size_t outer = net_enter(net, TRUNK_SCOPE);
    dinov2_keep_mask_token(net, width);
    net_leave(net, outer);

    int channels = net_channels(net, DECODER.fusion_channels);
    net_enter(net, "neck.%d.unit1", SKIPS - 1);
    dpt_residual_unit(net, graph_constant(net->graph, (Shape){1, 1, 1, channels}, NULL), LINEAR);
    net_leave(net, outer);
}

static Heads build(Net *net, Node *image)
{
    Node *taps[SKIPS];
    dinov2_small(net, op_standardize(image, IMAGENET), taps);
    keep_idle_tensors(net, taps[0]->shape.c);

    /* Without published weights, the last ReLU might otherwise start shut, and stay so. */
    net_offsets(net, "head.conv3.bias", (Shape){1, 1, 1, 1}, 1);
    Node *nearness = node_name(op_relu(dpt_decode(net, taps, DECODER)), "nearness");
    return (Heads){.log_depth = log_depth_of(nearness)};
}

const Architecture depth_anything_v2_s = {
    .name = "depth-anything-v2-s",
    .summary = "depth alone: Depth Anything V2 Small",
    .trunk = "depth-anything/Depth-Anything-V2-Small-hf",
    .input_size = 518,
    .size_multiple = DINOV2_PATCH,
    .transformer = true,
    .scalable = true,
    .build = build,
};
