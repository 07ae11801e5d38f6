#include "tests/unit/augment_checks.h"

#include "training/augment.h"
#include "training/colour.h"
#include "training/cuda/plugin.h"
#include "training/warp.h"

enum {
    BATCH = 7,
    ROUNDS = 3, /* batches of each kind */
    /* A compiler that fuses multiplications with additions moves a few taps over an edge. */
    VALUES_PER_STRAY = 2000,
};

#define VIEWS .rotation = 180, .zoom_min = 0.25, .zoom_max = 4, .shift = 0.5, .aspect = 1
#define CROPS .crop_zoom = 8, .crop_empty_chance = 0.5
#define COLOURINGS                                                                             \
    .borrow_chance = 0.5, .brightness = 0.9, .channel_gain = 0.9, .gamma = 1, .contrast = 0.9, \
    .saturation = 1, .hue = 180

/* At the strongest that a recipe allows. */
static const struct {
    const char *name;
    Augmentation strengths;
} kinds[] = {
    {"nothing"},
    {"flips and turns", {.flip_chance = 0.5, .turn_chance = 0.75}},
    {"warps", {.warp_chance = 1, VIEWS}},
    {"crops", {.crop_chance = 1, CROPS}},
    {"patches", {.paste_chance = 0.7, .warp_chance = 0.5, VIEWS}},
    {"focus", {.blur_chance = 1, .blur = 0.02}},
    {"motion", {.motion_chance = 1, .motion = 0.1}},
    {"colour", {.colour_chance = 1, COLOURINGS}},
    {"noise", {.noise_chance = 1, .noise = 0.25}},
    {"everything",
     {.flip_chance = 0.5,
      .turn_chance = 0.75,
      .warp_chance = 0.8,
      VIEWS,
      .crop_chance = 0.2,
      CROPS,
      .paste_chance = 0.5,
      .colour_chance = 0.6,
      COLOURINGS,
      .blur_chance = 0.6,
      .blur = 0.02,
      .motion_chance = 0.6,
      .motion = 0.1,
      .noise_chance = 0.6,
      .noise = 0.25}},
};

/* Every pixel is unlike its neighbours, so that any misplaced tap shows. Some are black. */
static Example make_example(int width, int height, int depth_size, Random *random, Arena *arena)
{
    Example example = {width, height, .has_mask = true, .depth_size = depth_size};
    example.pixels = arena_alloc(arena, example_pixel_bytes(&example));
    for (int i = 0; i < width * height; i++)
        example.pixels[i] = random_chance(random, 0.1f) ? 0 : (Pixel)random_next(random);
    example.palette = colour_measure(example.pixels, (size_t)width * height);

    example.depth = depth_size ? arena_alloc(arena, example_depth_bytes(&example)) : NULL;
    for (int i = 0; i < depth_size * depth_size; i++)
        example.depth[i] = random_chance(random, 0.1f) ? 0 : random_uniform(random, 1, 2);
    return example;
}

/* patches_draw() would find no clear mucosa in noise. These lie anywhere, and may overlap. */
static void draw_patches(Draw *draw, double chance, Examples examples, Random *random, int size)
{
    while (draw->patch_count < MAX_PATCHES && random_chance(random, chance)) {
        Patch *patch = &draw->patches[draw->patch_count++];
        patch->example = random_below(random, (int)examples.count);
        const Example *donor = &examples.items[patch->example];
        patch->warp = warp_draw(&(Augmentation){.warp_chance = 1, VIEWS}, donor, random);
        patch->sampling = warp_sampling(&patch->warp, donor, size);
        patch->circle.centre.x = patch->tilt.y = random_uniform(random, -0.5f, 0.5f);
        patch->circle.centre.y = patch->tilt.x = random_uniform(random, -0.5f, 0.5f);
        patch->circle.radius = random_uniform(random, 0.1f, 0.5f);
        for (int c = 0; c < COLOURS; c++)
            patch->gains[c] = random_ratio(random, 0.5f, 2);
    }
}

static Batch make_batch(int size, Arena *arena)
{
    Batch batch = {BATCH, size, .mask_size = size / 2, .depth_size = size / 4 + 1};
    batch.images = arena_alloc(arena, (size_t)BATCH * size * size * COLOURS);
    batch.masks = arena_alloc(arena, sizeof(float) * BATCH * batch.mask_size * batch.mask_size);
    batch.depths = arena_alloc(arena, sizeof(float) * BATCH * batch.depth_size * batch.depth_size);
    return batch;
}

static Plan *compile_augmentation(const Device *device, Examples examples, const Batch *batch)
{
    const CudaTraining *card = cuda_training();
    Graph *graph = graph_create();
    Node *draws = graph_draws(graph, batch->count);
    Node *warped = card->warp(draws, examples, batch->image_size);
    graph_output(graph, "images", card->images(warped, draws));
    graph_output(graph, "masks", card->masks(warped, batch->mask_size));
    graph_output(graph, "depths", card->depths(draws, examples, batch->depth_size));
    return plan_compile(graph, device);
}

static float value_at(const void *values, ElementType type, size_t index)
{
    return type == TYPE_BYTE ? ((const uint8_t *)values)[index] : ((const float *)values)[index];
}

typedef struct {
    const char *name;
    const void *expected;
    ElementType type;
    float tolerance;
} Part;

static bool part_is_wrong(const char *kind, Part part, const Plan *plan, const Workspace *workspace)
{
    const void *actual = workspace_output(workspace, part.name);
    size_t count = shape_size(plan_shape(plan, part.name)), strays = 0;
    for (size_t i = 0; i < count; i++) {
        float error = value_at(actual, part.type, i) - value_at(part.expected, part.type, i);
        strays += !(fabsf(error) <= part.tolerance);
    }
    bool wrong = strays > count / VALUES_PER_STRAY;
    if (wrong)
        fprintf(stderr, "augmenting with %s: %zu of %zu values of the %s differ from the CPU's\n",
                kind, strays, count, part.name);
    return wrong;
}

int count_wrong_augmentations(const Device *card, int size)
{
    Arena arena = {0};
    Random random = {1};
    const Example items[] = {
        make_example(size * 3 / 2 + 1, size - 3, size / 2 + 1, &random, &arena),
        make_example(2, 2, 2, &random, &arena),
        make_example(7, size * 2 + 1, 0, &random, &arena),
        make_example(size + 1, size + 5, 5, &random, &arena),
    };
    Examples examples = {items, COUNT_OF(items)};
    Batch batch = make_batch(size, &arena);
    Pixel *scratch = arena_adopt(&arena, augment_scratch(size));
    Plan *plan = compile_augmentation(card, examples, &batch);
    Workspace *workspace = workspace_create(plan);
    Draw *draws = workspace_input(workspace, "draws");

    int faults = 0;
    for (size_t turn = 0; turn < ROUNDS * COUNT_OF(kinds); turn++) {
        const Augmentation *strengths = &kinds[turn / ROUNDS].strengths;
        for (int place = 0; place < BATCH; place++) {
            int index = (int)((turn + place) % examples.count);
            draws[place] = augment_draw(strengths, examples, index, &items[0].palette,
                                        (Random){random_next(&random)}, size);
            draw_patches(&draws[place], strengths->paste_chance, examples, &random, size);
            augment_apply(&draws[place], examples, &batch, place, scratch);
        }
        workspace_run(workspace);

        /* Only the colours' logarithms and powers, and patches' gains, may round differently. */
        bool rounds = strengths->colour_chance > 0 || strengths->paste_chance > 0;
        const Part parts[] = {
            {"images", batch.images, TYPE_BYTE, rounds ? 1 : 0},
            {"masks", batch.masks, TYPE_FLOAT, 1e-6f},
            {"depths", batch.depths, TYPE_FLOAT, 1e-4f},
        };
        for (size_t i = 0; i < COUNT_OF(parts); i++)
            faults += part_is_wrong(kinds[turn / ROUNDS].name, parts[i], plan, workspace);
    }

    Error error;
    if (!device_check(card, &error)) {
        fprintf(stderr, "augmenting: %s\n", error.message);
        faults++;
    }
    workspace_free(workspace);
    plan_free(plan);
    arena_free(&arena);
    return faults;
}
