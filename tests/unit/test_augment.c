#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <string.h>

#include <cmocka.h>

#include "base/arena.h"
#include "training/colour.h"
#include "training/feeder.h"
#include "training/split.h"

enum {
    SIZE = 64,
    AREA = SIZE * SIZE,
    WIDTH = 96,
    HEIGHT = 80,
    BATCH = 4,
    BLUE = 200,
};

static Arena arena;

static Batch make_batch(void)
{
    return (Batch){
        .count = BATCH,
        .image_size = SIZE,
        .mask_size = SIZE,
        .depth_size = SIZE,
        .images = arena_alloc(&arena, BATCH * AREA * COLOURS),
        .masks = arena_alloc(&arena, sizeof(float[BATCH][AREA])),
        .has_mask = arena_alloc(&arena, sizeof(float[BATCH])),
        .depths = arena_alloc(&arena, sizeof(float[BATCH][AREA])),
    };
}

static Example blank_example(void)
{
    return (Example){WIDTH, HEIGHT, arena_alloc(&arena, sizeof(Pixel[HEIGHT][WIDTH])), true};
}

/* Red is the mask, green is the depth less 1 in 255ths, and blue tells the frame from the fill. */
static Example coded_example(void)
{
    Example example = blank_example();
    for (int y = 0; y < HEIGHT; y++) {
        for (int x = 0; x < WIDTH; x++) {
            Pixel polyp = hypot(x - 30, y - 25) < 14 ? 255 : 0;
            Pixel green = lround(170 * (x + 0.5) / WIDTH + 85 * (y + 0.5) / HEIGHT);
            example.pixels[y * WIDTH + x] = polyp | green << 8 | BLUE << 16 | polyp << 24;
        }
    }
    int size = example.depth_size = SIZE / 2;
    example.depth = arena_alloc(&arena, sizeof(float[size][size]));
    for (int y = 0; y < size; y++)
        for (int x = 0; x < size; x++)
            example.depth[y * size + x] = 1 + (2 * (x + 0.5f) + (y + 0.5f)) / (3.0f * size);
    example.palette = colour_measure(example.pixels, WIDTH * HEIGHT);
    return example;
}

static Augmentation geometry_only(void)
{
    Augmentation strengths = recipe_default().augmentation;
    strengths.colour_chance = strengths.blur_chance = 0;
    strengths.motion_chance = strengths.noise_chance = 0;
    return strengths;
}

static void draw(const Augmentation *strengths, const Example *example, int seed, Batch *batch)
{
    Pixel *scratch = augment_scratch(SIZE);
    Examples one = {example, 1};
    Draw drawn = augment_draw(strengths, one, 0, &example->palette, (Random){seed}, SIZE);
    augment_apply(&drawn, one, batch, 0, scratch);
    free(scratch);
}

static void test_image_mask_and_depth_stay_aligned(void **state)
{
    (void)state;
    Example example = coded_example();
    Augmentation strengths = geometry_only();
    Batch batch = make_batch();
    int filled = 0, filled_with_depth = 0, without_polyp = 0;
    for (int seed = 0; seed < 200; seed++) {
        draw(&strengths, &example, seed, &batch);
        float polyp = 0;
        for (int i = 0; i < AREA; i++) {
            const uint8_t *pixel = batch.images + i * COLOURS;
            assert_float_equal(batch.masks[i], pixel[0] / 255.0f, 1e-6);
            if (pixel[2] == BLUE)
                assert_float_equal(batch.depths[i], 1 + pixel[1] / 255.0f, 0.02);
            filled_with_depth += pixel[2] == 0 && batch.depths[i] != 0;
            filled += pixel[2] == 0;
            polyp += batch.masks[i];
        }
        without_polyp += polyp == 0;
    }
    assert_in_range(filled, 20 * AREA, 80 * AREA);
    /* The very tip of a frame's corner can fall between a pixel's taps. */
    assert_in_range(filled_with_depth, 0, 10);
    assert_in_range(without_polyp, 5, 40);
}

static void test_unknown_depth_is_never_blended(void **state)
{
    (void)state;
    Example example = coded_example();
    for (int i = 0; i < example.depth_size * example.depth_size; i++)
        example.depth[i] = i % 7 == 0 ? 0 : 5;
    Augmentation strengths = geometry_only();
    Batch batch = make_batch();
    for (int seed = 0; seed < 20; seed++) {
        draw(&strengths, &example, seed, &batch);
        for (int i = 0; i < AREA; i++)
            assert_true(batch.depths[i] == 0 || fabsf(batch.depths[i] - 5) < 1e-5f);
    }
}

static void test_appearance_changes_the_image_alone(void **state)
{
    (void)state;
    Example example = coded_example();
    Augmentation plain = geometry_only(), changed = plain;
    changed.colour_chance = changed.blur_chance = changed.motion_chance = changed.noise_chance = 1;
    Batch before = make_batch(), after = make_batch();
    for (int seed = 0; seed < 20; seed++) {
        draw(&plain, &example, seed, &before);
        draw(&changed, &example, seed, &after);
        assert_memory_not_equal(before.images, after.images, AREA * COLOURS);
        assert_memory_equal(before.masks, after.masks, sizeof(float[AREA]));
        assert_memory_equal(before.depths, after.depths, sizeof(float[AREA]));
    }
}

static void test_zero_strengths_change_nothing(void **state)
{
    (void)state;
    Example example = blank_example();
    example.width = example.height = SIZE;
    Random random = {1};
    for (int i = 0; i < AREA; i++)
        example.pixels[i] = (Pixel)random_next(&random);
    example.palette = colour_measure(example.pixels, AREA);

    Augmentation none = {.warp_chance = 1,
                         .zoom_min = 1,
                         .zoom_max = 1,
                         .colour_chance = 1,
                         .blur_chance = 1,
                         .motion_chance = 1,
                         .noise_chance = 1};
    Batch batch = make_batch();
    draw(&none, &example, 1, &batch);
    for (int i = 0; i < AREA; i++)
        for (int c = 0; c < COLOURS; c++)
            assert_int_equal(batch.images[i * COLOURS + c], pixel_channel(example.pixels[i], c));
}

static void test_zooming_out_does_not_alias(void **state)
{
    (void)state;
    Example stripes = blank_example();
    for (int i = 0; i < WIDTH * HEIGHT; i++)
        stripes.pixels[i] = i % 2 ? 255 : 0;
    /* Two stripes to each output pixel: one tap would see only one colour of them. */
    Augmentation strengths = {.warp_chance = 1, .zoom_min = 0.75, .zoom_max = 0.75, .shift = 0.1};
    Batch batch = make_batch();
    for (int seed = 0; seed < 10; seed++) {
        draw(&strengths, &stripes, seed, &batch);
        assert_in_range(batch.images[(AREA + SIZE) / 2 * COLOURS], 124, 131);
    }
}

/* Frames of one flat red, which is their index. The first `plain` have no depth. */
static Example *numbered_examples(int count, int plain)
{
    Example *examples = arena_alloc(&arena, count * sizeof *examples);
    for (int i = 0; i < count; i++) {
        examples[i] = i < plain ? blank_example() : coded_example();
        for (int p = 0; p < WIDTH * HEIGHT; p++)
            examples[i].pixels[p] = i;
    }
    return examples;
}

static void test_an_epoch_is_a_pass_over_frames_without_depth(void **state)
{
    (void)state;
    bool held_out[15] = {[3] = true};
    Recipe recipe = {.input_size = SIZE, .batch = BATCH, .depth_places = 1};
    Feeder *feeder = feeder_create(numbered_examples(15, 13), held_out, 15, &recipe, 7, 1);
    assert_int_equal(feeder_steps_per_epoch(feeder), 4);

    Batch batch = make_batch();
    int seen[15] = {0};
    for (int step = 1; step <= 8; step++) {
        feeder_fill(feeder, step, &batch);
        for (int place = 0; place < BATCH; place++) {
            seen[batch.images[place * AREA * COLOURS]]++;
            assert_int_equal(batch.depths[place * AREA] > 0, place == BATCH - 1);
        }
    }
    for (int i = 0; i < 15; i++)
        assert_int_equal(seen[i], held_out[i] ? 0 : i < 13 ? 2 : 4);
    feeder_free(feeder);
}

static void test_a_batch_depends_on_seed_and_step_alone(void **state)
{
    (void)state;
    Example examples[] = {coded_example(), blank_example(), coded_example()};
    examples[1].palette = examples[0].palette;
    bool held_out[3] = {0};
    Recipe recipe = recipe_default();
    recipe.input_size = SIZE;
    recipe.batch = BATCH;
    Feeder *unbroken = feeder_create(examples, held_out, 3, &recipe, 7, 1);
    Feeder *resumed = feeder_create(examples, held_out, 3, &recipe, 7, 3);
    Feeder *other = feeder_create(examples, held_out, 3, &recipe, 8, 1);

    Batch expected = make_batch(), batch = make_batch();
    for (int step = 1; step <= 9; step++)
        feeder_fill(unbroken, step, &expected);
    feeder_fill(resumed, 9, &batch);
    assert_memory_equal(batch.images, expected.images, BATCH * AREA * COLOURS);
    feeder_fill(other, 9, &batch);
    assert_memory_not_equal(batch.images, expected.images, BATCH * AREA * COLOURS);
    feeder_free(unbroken);
    feeder_free(resumed);
    feeder_free(other);
}

/* Blocks of random green; each take of a scene is a pixel further on, and a little brighter. */
static Example scene_example(int scene, int take)
{
    Example example = blank_example();
    for (int y = 0; y < HEIGHT; y++) {
        for (int x = 0; x < WIDTH; x++) {
            uint64_t block = random_derive(scene, y / 10 * WIDTH + (x + take) / 12);
            example.pixels[y * WIDTH + x] = (Pixel)(block % 200 + 10 * take) << 8;
        }
    }
    example.fingerprint = fingerprint_take((Bytes){0}, example.pixels, (Size){WIDTH, HEIGHT});
    return example;
}

static void test_the_split_keeps_near_copies_together(void **state)
{
    (void)state;
    enum {
        SCENES = 20,
        TAKES = 3,
        COUNT = SCENES * TAKES
    };
    Example examples[COUNT];
    for (int i = 0; i < COUNT; i++)
        examples[i] = scene_example(i / TAKES, i % TAKES);

    bool held_out[COUNT];
    int held = 0;
    split_choose(examples, COUNT, false, 0.25, held_out);
    for (int i = 0; i < COUNT; i++) {
        assert_int_equal(held_out[i], held_out[i - i % TAKES]);
        held += held_out[i];
    }
    assert_in_range(held, COUNT / 4, COUNT / 4 + TAKES);

    split_choose(examples, TAKES, false, 0.5, held_out);
    assert_false(held_out[0] || held_out[1] || held_out[2]);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_image_mask_and_depth_stay_aligned),
        cmocka_unit_test(test_unknown_depth_is_never_blended),
        cmocka_unit_test(test_appearance_changes_the_image_alone),
        cmocka_unit_test(test_zero_strengths_change_nothing),
        cmocka_unit_test(test_zooming_out_does_not_alias),
        cmocka_unit_test(test_an_epoch_is_a_pass_over_frames_without_depth),
        cmocka_unit_test(test_a_batch_depends_on_seed_and_step_alone),
        cmocka_unit_test(test_the_split_keeps_near_copies_together),
    };
    int failures = cmocka_run_group_tests(tests, NULL, NULL);
    arena_free(&arena);
    return failures;
}
