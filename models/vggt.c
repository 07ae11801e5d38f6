/* VGGT (Wang et al., 2025): its path from one frame to depth, which is the GPM paper's prior.
 *
 * DINOv2-L's patches pass through 24 pairs of blocks, of which the first attends within a frame and
 * the second across all frames of a scene. Each of our frames is a scene of its own, so both see
 * the same tokens. A DPT reads both results of four of the pairs. */
#include "models/vit.h"

enum {
    HEAD_SIZE = 64, /* at any width, which sets the number of heads */
    PAIRS = 24,
    REGISTERS = 4,
    SPECIAL_TOKENS = 1 + REGISTERS,
};

static const int TAPPED_PAIRS[SKIPS] = {4, 11, 17, 23};
static const float EPSILON = 1e-5f;

/* Its ReLUs work in place, and so reach the shortcuts. The second output is a confidence. */
static const Dpt DECODER = {{256, 512, 1024, 1024}, 256, RELU, .codes_positions = true, 2};

static Node *embed_patches(Net *net, Node *image)
{
    int width = net_channels(net, 1024);
    Dinov2 large = {
        .width = width,
        .blocks = 24,
        .registers = REGISTERS,
        .filter = FILTER_ANTIALIASED,
        .block = {width / HEAD_SIZE, DINOV2_EPSILON, .first_scale = 1},
    };
    Node *taps[SKIPS];
    size_t outer = net_enter(net, "patch_embed");
    dinov2_keep_mask_token(net, width);
    dinov2(net, image, large, taps);
    net_leave(net, outer);
    return taps[SKIPS - 1];
}

/* There is one set for a scene's first frame, and one for the others. */
static Node *first_frames_tokens(Net *net, const char *name, int count, int width)
{
    Node *both = net_offsets(net, name, (Shape){1, 2, count, width}, 0);
    return op_crop(both, (Shape){0}, (Shape){1, 1, count, width});
}

/* Half of a head turns with the row, and half with the column. Both count from 1, and the special
 * tokens stay at 0. */
static Rotation rotation_for(Graph *graph, int grid)
{
    const int half = HEAD_SIZE / 2, rates = HEAD_SIZE / 4;
    const double base = 100;
    Shape shape = {1, SPECIAL_TOKENS + grid * grid, 1, HEAD_SIZE};
    Rotation rotation = {graph_constant(graph, shape, NULL), graph_constant(graph, shape, NULL)};
    for (size_t i = 0; i < shape_size(shape); i++) {
        Shape at = shape_position(shape, i);
        int patch = at.h - SPECIAL_TOKENS;
        int place = patch < 0 ? 0 : 1 + (at.c < half ? patch / grid : patch % grid);
        double angle = place * pow(base, -(double)(at.c % rates) / rates);
        rotation.cosines->values[i] = cos(angle);
        rotation.sines->values[i] = at.c % half < rates ? -sin(angle) : sin(angle);
    }
    return rotation;
}

static void aggregate(Net *net, Node *patches, Node *taps[SKIPS])
{
    static const char *const kinds[] = {"frame", "global"};
    int grid = patches->shape.h, width = patches->shape.c;
    Node *camera = first_frames_tokens(net, "camera_token", 1, width);
    Node *special[] = {camera, first_frames_tokens(net, "register_token", REGISTERS, width)};
    Node *x = vit_tokens(op_join(special, COUNT_OF(special), JOIN_COLUMNS), patches);

    VitBlock block = {width / HEAD_SIZE, EPSILON, .first_scale = 0.01f,
                      .rotation = rotation_for(net->graph, grid)};
    for (int pair = 0, tap = 0; pair < PAIRS; pair++) {
        Node *results[COUNT_OF(kinds)];
        for (size_t kind = 0; kind < COUNT_OF(kinds); kind++) {
            size_t outer = net_enter(net, "%s_blocks.%d", kinds[kind], pair);
            results[kind] = x = vit_block(net, x, block);
            net_leave(net, outer);
        }
        if (pair == TAPPED_PAIRS[tap])
            taps[tap++] = vit_patches(op_join(results, COUNT_OF(results), JOIN_CHANNELS), grid);
    }
}

static Heads build(Net *net, Node *image)
{
    Node *taps[SKIPS];
    size_t outer = net_enter(net, TRUNK_SCOPE);
    aggregate(net, embed_patches(net, op_standardize(image, IMAGENET)), taps);
    net_leave(net, outer);
    for (int i = 0; i < SKIPS; i++)
        taps[i] = net_layer_norm(net, "neck.norm", taps[i], EPSILON);
    return (Heads){.log_depth = op_channels(dpt_decode(net, taps, DECODER), 0, 1)};
}

const Architecture vggt = {
    .name = "vggt",
    .summary = "depth alone: VGGT-1B on single frames",
    .trunk = "facebook/VGGT-1B",
    .input_size = 518,
    .size_multiple = DINOV2_PATCH,
    .transformer = true,
    .scalable = true,
    .build = build,
};
