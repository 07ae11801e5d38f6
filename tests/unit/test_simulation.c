/* What training makes up: patches of other frames, and users' prompts. */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>

#include <cmocka.h>

#include "base/arena.h"
#include "models/prompt.h"
#include "training/feeder.h"
#include "training/patch.h"
#include "training/per_pixel.h"

enum {
    SIZE = 96,
    AREA = SIZE * SIZE,
    BORDER = 4,
    FRAMES = 3,
    BATCH = 200,
};

static Arena arena;

/* Red, within a black border, and with a green polyp. Each frame has its own brightness. */
static Example make_example(int number)
{
    Example example = {SIZE, SIZE, arena_alloc(&arena, sizeof(Pixel[AREA])), true};
    Pixel mucosa = (100 + 40 * number) * 0x000001 + 0x001400, polyp = mucosa | 0xff00c000;
    for (int y = BORDER; y < SIZE - BORDER; y++)
        for (int x = BORDER; x < SIZE - BORDER; x++)
            example.pixels[y * SIZE + x] = hypot(x - 30 - number, y - 34) < 13 ? polyp : mucosa;
    example.polyp = example_polyp_circle(&example);
    return example;
}

static Batch feed(Augmentation augmentation)
{
    Example examples[FRAMES];
    for (int i = 0; i < FRAMES; i++)
        examples[i] = make_example(i);
    Recipe recipe = {.input_size = SIZE, .batch = BATCH, .augmentation = augmentation};
    Batch batch = {
        .count = BATCH,
        .image_size = SIZE,
        .mask_size = SIZE,
        .prompt_size = SIZE,
        .images = arena_alloc(&arena, sizeof(uint8_t[BATCH][AREA][COLOURS])),
        .masks = arena_alloc(&arena, sizeof(float[BATCH][AREA])),
        .has_mask = arena_alloc(&arena, sizeof(float[BATCH])),
        .prompts = arena_alloc(&arena, sizeof(float[BATCH][AREA][PROMPT_CHANNELS])),
        .prompted_masks = arena_alloc(&arena, sizeof(float[BATCH][AREA])),
    };
    Feeder *feeder = feeder_create(examples, (bool[FRAMES]){0}, FRAMES, &recipe, 1, 1);
    feeder_fill(feeder, 1, &batch);
    feeder_free(feeder);
    return batch;
}

static int count_set(const float *maps, int place)
{
    int count = 0;
    for (int i = 0; i < AREA; i++)
        count += maps[place * AREA + i] > 0.5f;
    return count;
}

static const int POLYP_AREA = 517;

static void a_circle_holds_the_polyp(void **state)
{
    (void)state;
    Circle circle = make_example(0).polyp;
    assert_float_equal(circle.centre.x, pixel_middle(30, SIZE), 1e-6);
    assert_float_equal(circle.centre.y, pixel_middle(34, SIZE), 1e-6);
    assert_float_equal(circle.radius * SIZE, 13, 0.5);
}

/* In other frames' light, and however the frame is turned. */
static void covering_leaves_even_mucosa_within_the_border(void **state)
{
    (void)state;
    Batch batch = feed((Augmentation){.cover_chance = 1, .flip_chance = 0.5, .turn_chance = 0.75});
    int covered = 0;
    for (int place = 0; place < BATCH; place++) {
        if (count_set(batch.masks, place) == POLYP_AREA) /* no donor had room */
            continue;
        assert_int_equal(count_set(batch.masks, place), 0);
        const uint8_t *image = batch.images + (size_t)place * AREA * COLOURS;
        int own = image[(BORDER * SIZE + BORDER) * COLOURS], lit = 0;
        for (int i = 0; i < AREA; i++) {
            lit += image[i * COLOURS] > 0;
            if (image[i * COLOURS] > 0)
                assert_in_range(image[i * COLOURS], own - 3, own + 3);
        }
        assert_int_equal(lit, (SIZE - 2 * BORDER) * (SIZE - 2 * BORDER));
        covered++;
    }
    assert_in_range(covered, BATCH * 9 / 10, BATCH);
}

static void a_pasted_polyp_brings_its_mask(void **state)
{
    (void)state;
    Batch batch = feed((Augmentation){.paste_chance = 1});
    for (size_t i = 0; i < (size_t)BATCH * AREA; i++)
        assert_float_equal(batch.masks[i], max_int(batch.images[i * COLOURS + 1] - 20, 0) / 192.0,
                           0.1);
    int pasted = 0;
    for (int place = 0; place < BATCH; place++)
        pasted += count_set(batch.masks, place) > POLYP_AREA;
    assert_in_range(pasted, BATCH * 9 / 10, BATCH);
}

static void a_decoy_changes_no_mask(void **state)
{
    (void)state;
    Batch batch = feed((Augmentation){.decoy_chance = 1});
    for (int place = 0; place < BATCH; place++)
        assert_in_range(count_set(batch.masks, place), POLYP_AREA, POLYP_AREA + 2);
}

static void a_polyp_fills_much_of_its_close_up(void **state)
{
    (void)state;
    Batch batch = feed((Augmentation){.close_up_chance = 1, .crop_zoom = 4});
    for (int place = 0; place < BATCH; place++)
        assert_in_range(count_set(batch.masks, place), AREA / 4, AREA);
}

static void a_crop_holds_all_of_the_polyp_or_none(void **state)
{
    (void)state;
    Batch batch = feed((Augmentation){
        .crop_chance = 1, .crop_zoom = 3, .crop_empty_chance = 0.5, .zoom_min = 1, .zoom_max = 1});
    int empty = 0, cut = 0;
    for (int place = 0; place < BATCH; place++) {
        int area = count_set(batch.masks, place);
        empty += area < AREA / 100; /* a sliver can pass between the probes */
        cut += area >= AREA / 100 && area < 3 * POLYP_AREA;
    }
    assert_in_range(empty, BATCH / 3, BATCH * 2 / 3);
    assert_in_range(cut, 0, BATCH / 20); /* those that found no crop */
}

static void prompts_agree_with_what_is_meant(void **state)
{
    (void)state;
    Batch batch = feed((Augmentation){.paste_chance = 1});
    int boxes = 0, positives = 0, negatives = 0, selections = 0;
    for (int place = 0; place < BATCH; place++) {
        const float *meant = batch.prompted_masks + place * AREA;
        float in_box = 0;
        for (int i = 0; i < AREA; i++) {
            const float *maps = batch.prompts + (size_t)(place * AREA + i) * PROMPT_CHANNELS;
            bool positive = maps[PROMPT_AT_POSITIVE] > 0.99f;
            bool negative = maps[PROMPT_AT_NEGATIVE] > 0.99f;
            assert_false(positive && !meant[i]);
            assert_false(negative && meant[i]);
            positives += positive;
            negatives += negative;
            in_box += maps[PROMPT_IN_BOX] * meant[i];
        }
        int area = count_set(batch.prompted_masks, place);
        assert_true(area > 0 && (in_box == 0 || in_box > 0.9f * area));
        boxes += in_box > 0;
        selections += area < count_set(batch.masks, place);
    }
    assert_in_range(boxes, BATCH / 3, BATCH * 2 / 3);
    assert_in_range(positives, BATCH / 2, 2 * BATCH);
    assert_in_range(negatives, BATCH / 10, BATCH);
    assert_in_range(selections, BATCH * 2 / 3, BATCH);
}

static int release(void **state)
{
    (void)state;
    arena_free(&arena);
    return 0;
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_circle_holds_the_polyp),
        cmocka_unit_test(covering_leaves_even_mucosa_within_the_border),
        cmocka_unit_test(a_pasted_polyp_brings_its_mask),
        cmocka_unit_test(a_decoy_changes_no_mask),
        cmocka_unit_test(a_polyp_fills_much_of_its_close_up),
        cmocka_unit_test(a_crop_holds_all_of_the_polyp_or_none),
        cmocka_unit_test(prompts_agree_with_what_is_meant),
    };
    return cmocka_run_group_tests(tests, NULL, release);
}
