#include "training/cuda/plugin.h"

#include "inference/cuda/custom.h"
#include "training/cuda/kernels.h"

/* The parameters of every node here. */
typedef struct {
    Custom custom;
    const void *kernel;
    Examples examples; /* for the nodes that read them */
    int pass;          /* of a blur */
} Augmenting;

/* A node's inputs. Where there are no pixels yet, the draws take their place. */
enum {
    PIXELS,
    DRAWS,
};

/* The part of an example that a node reads. */
typedef struct {
    const void *values;
    size_t bytes;
} Part;

static Part pixels_of(const Example *example)
{
    return (Part){example->pixels, example_pixel_bytes(example)};
}

static Part depth_of(const Example *example)
{
    return (Part){example->depth, example_depth_bytes(example)};
}

/* Leaves a table on the card, of where each example's part lies in one block. */
static void make_resident(Stage *stage, Part part_of(const Example *))
{
    Examples examples = ((const Augmenting *)stage->node->parameters)->examples;
    size_t total = 0;
    for (size_t i = 0; i < examples.count; i++)
        total += part_of(&examples.items[i]).bytes;

    char *next = stage_allocate(stage, NULL, total);
    Resident *table = xcalloc(examples.count, sizeof *table);
    for (size_t i = 0; i < examples.count && !stage->card->failed; i++) {
        Part part = part_of(&examples.items[i]);
        if (!part.values)
            continue;
        card_upload(stage->card, next, part.values, part.bytes);
        table[i] = (Resident){next, examples.items[i].depth_size};
        next += part.bytes;
    }
    stage->setup = stage_allocate(stage, table, examples.count * sizeof *table);
    free(table);
}

static void prepare_pixels(Stage *stage)
{
    make_resident(stage, pixels_of);
}

static void prepare_depths(Stage *stage)
{
    make_resident(stage, depth_of);
}

static void launch(const Call *call)
{
    const Node *node = call->node;
    const Augmenting *augmenting = node->parameters;
    AugmentArguments args = {
        .draws = call->in[DRAWS].data,
        .examples = call->setup,
        .from = call->in[PIXELS].data,
        .to = call->out.data,
        .batch = node->shape.n,
        .size = node->shape.w,
        .from_size = node->inputs[PIXELS]->shape.w,
        .pass = augmenting->pass,
    };
    call_launch(call, augmenting->kernel, blocks_for(shape_pixels(node->shape)), &args);
}

/* A map of one channel is of floats, and any other of bytes. */
static Node *add_node(Augmenting augmenting, Node *pixels, Node *draws, int size, int channels)
{
    augmenting.custom.launch = launch;
    Node node = {
        .op = &custom_op,
        .parameters = &augmenting,
        .inputs = {[PIXELS] = pixels, [DRAWS] = draws},
        .shape = {pixels->shape.n, size, size, channels},
        .type = channels == 1 ? TYPE_FLOAT : TYPE_BYTE,
    };
    return graph_add(pixels->graph, node, sizeof augmenting);
}

static Node *add_warp(Node *draws, Examples examples, int size)
{
    Augmenting warp = {{.prepare = prepare_pixels}, &augment_warp_kernel, examples};
    return add_node(warp, draws, draws, size, sizeof(Pixel));
}

static Node *add_depths(Node *draws, Examples examples, int size)
{
    Augmenting depths = {{.prepare = prepare_depths}, &augment_depth_kernel, examples};
    return add_node(depths, draws, draws, size, 1);
}

static Node *add_masks(Node *warped, int size)
{
    return add_node((Augmenting){.kernel = &augment_mask_kernel}, warped, NULL, size, 1);
}

static Node *add_images(Node *pixels, Node *draws)
{
    int size = pixels->shape.w;
    for (int pass = 0; pass < BLUR_PASSES; pass++) {
        Augmenting blur = {.kernel = &augment_blur_kernel, .pass = pass};
        pixels = add_node(blur, pixels, draws, size, sizeof(Pixel));
    }
    return add_node((Augmenting){.kernel = &augment_colour_kernel}, pixels, draws, size, COLOURS);
}

static bool has_bf16(const Device *device)
{
    return card_of(device)->half == TYPE_BF16;
}

static size_t memory(const Device *device)
{
    Card *card = card_of(device);
    struct cudaDeviceProp properties = {0};
    CUDA(card, cudaGetDeviceProperties(&properties, card->index));
    return properties.totalGlobalMem;
}

__attribute__((visibility("default"))) const CudaTraining polypd_cuda_training = {
    .has_bf16 = has_bf16,
    .memory = memory,
    .warp = add_warp,
    .depths = add_depths,
    .masks = add_masks,
    .images = add_images,
};
