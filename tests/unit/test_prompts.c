/* From logits made by hand to the polyp that is meant, and the cache of sights. */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>
#include <glib.h>
#include <math.h>

#include "base/random.h"
#include "pipeline/meant.h"
#include "pipeline/sight.h"

enum {
    GRID = 32,
    SCALE = 10
};

static const Size VIEW = {GRID * SCALE, GRID *SCALE};

/* In the view's pixels, on the grid's lines. Zeros end them. */
static const Rect BLOBS[] = {{40, 40, 80, 80}, {160, 60, 100, 100}, {60, 140, 20, 20}, {0}};

static Meant find(const Rect *blobs, Size view, UserPrompt prompt, size_t min_area,
                  Warnings *warnings)
{
    float values[GRID * GRID];
    for (int at = 0; at < GRID * GRID; at++) {
        values[at] = -8;
        for (const Rect *blob = blobs; blob->width; blob++) {
            if (rect_holds(*blob, (Point){at % GRID * SCALE, at / GRID * SCALE}))
                values[at] = 8;
        }
    }
    return meant_find(&(Map){{GRID, GRID}, values}, view, &prompt, 0.5f, min_area, warnings);
}

static void expect_bounds(UserPrompt prompt, size_t min_area, Rect expected)
{
    Warnings warnings = {0};
    Meant meant = find(BLOBS, VIEW, prompt, min_area, &warnings);
    Rect bounds = mask_box(&meant.mask);
    assert_memory_equal(&bounds, &expected, sizeof bounds);
    assert_int_equal(warnings.count, 0);
    meant_free(&meant);
}

static bool holds(const Mask *mask, Point pixel)
{
    for (const Run *run = mask->runs; run < mask->runs + mask->count; run++) {
        if (run->y == pixel.y && run->start <= pixel.x && pixel.x < run->end)
            return true;
    }
    return false;
}

static void test_a_prompt_selects(void **state)
{
    (void)state;
    expect_bounds((UserPrompt){{{{80, 80}, true}}, 1}, 0, BLOBS[0]);
    expect_bounds((UserPrompt){{{{200, 90}, true}}, 1}, 1 << 20, BLOBS[1]);

    UserPrompt into_neighbour = {.box = {30, 30, 150, 140}};
    expect_bounds(into_neighbour, 0, rect_union(BLOBS[0], BLOBS[2]));
    expect_bounds(into_neighbour, 1 << 20, BLOBS[0]);

    Rect within_blob = {180, 80, 30, 30};
    expect_bounds((UserPrompt){.box = within_blob}, 0, within_blob);
    expect_bounds((UserPrompt){{{{230, 90}, true}}, 1, within_blob}, 0, (Rect){180, 80, 58, 30});
}

static void test_a_contradicted_click_changes_only_its_surroundings(void **state)
{
    (void)state;
    Meant meant = find(BLOBS, VIEW, (UserPrompt){{{{250, 250}, true}}, 1}, 0, &(Warnings){0});
    assert_in_range(mask_area(&meant.mask), 50, 1000);
    assert_true(holds(&meant.mask, (Point){250, 250}));
    Rect dropped = mask_box(&meant.dropped), all = rect_union(BLOBS[0], BLOBS[1]);
    assert_memory_equal(&dropped, &all, sizeof all);
    meant_free(&meant);

    UserPrompt both = {{{{180, 80}, true}, {{230, 130}, false}}, 2};
    meant = find(BLOBS, VIEW, both, 0, &(Warnings){0});
    assert_in_range(rect_pixels(BLOBS[1]) - mask_area(&meant.mask), 50, 1000);
    assert_false(holds(&meant.mask, (Point){230, 130}));
    meant_free(&meant);
}

static void test_an_empty_box_gets_its_ellipse(void **state)
{
    (void)state;
    Warnings warnings = {0};
    Meant meant = find(BLOBS, VIEW, (UserPrompt){.box = {100, 200, 160, 100}}, 0, &warnings);
    assert_true(fabs(mask_area(&meant.mask) / (M_PI * 80 * 50) - 1) < 0.03);
    assert_int_equal(warnings.count, 1);
    meant_free(&meant);
}

/* Views may be smaller than the grid, boxes a pixel thin, and clicks next to each other. */
static void test_any_prompt_is_honoured(void **state)
{
    (void)state;
    Random random = {4};
    for (int trial = 0; trial < 400; trial++) {
        Size view = {2 + random_below(&random, 1 << (trial % 10)),
                     1 + random_below(&random, 1 << (trial % 9))};
        Point at = {random_below(&random, view.width - 1), random_below(&random, view.height)};
        UserPrompt prompt = {{{at, true}, {{at.x + 1, at.y}, false}}, trial % 3};
        if (prompt.click_count == 0) {
            Rect box = {at.x, at.y, 1 + random_below(&random, 40), 1 + random_below(&random, 4)};
            prompt.box = rect_intersection(box, size_rect(view));
        }
        Meant meant = find(BLOBS, view, prompt, 0, &(Warnings){0});
        assert_true(meant.mask.count > 0);
        for (int i = 0; i < prompt.click_count; i++)
            assert_int_equal(holds(&meant.mask, prompt.clicks[i].pixel), prompt.clicks[i].positive);
        meant_free(&meant);
    }
}

static SightKey key_of(uint8_t file)
{
    return sight_key((Bytes){&file, 1}, CROP_AUTO);
}

static void remember(SightCache *cache, uint8_t file, int floats)
{
    SightKey key = key_of(file);
    Sight *sight = sight_create((Sight){{file, 1}, .answer = {map_create((Size){floats, 1})}});
    sight_cache_add(cache, &key, sight);
    sight_release(sight);
}

static bool remembers(SightCache *cache, uint8_t file)
{
    SightKey key = key_of(file);
    Sight *sight = sight_cache_find(cache, &key);
    bool found = sight && sight->size.width == file;
    sight_release(sight);
    return found;
}

static void test_the_cache_drops_what_was_used_longest_ago(void **state)
{
    (void)state;
    SightCache *cache = sight_cache_create(1000 * sizeof(float), 3600);
    remember(cache, 1, 400);
    remember(cache, 2, 400);
    remember(cache, 2, 400);
    assert_true(remembers(cache, 1));
    remember(cache, 3, 400);
    remember(cache, 4, 1001);
    assert_true(remembers(cache, 1) && remembers(cache, 3));
    assert_false(remembers(cache, 2) || remembers(cache, 4));

    for (int file = 10; file < 200; file++)
        remember(cache, file, 1);
    assert_true(remembers(cache, 199) && !remembers(cache, 10));
    sight_cache_free(cache);
}

static void test_sights_expire(void **state)
{
    (void)state;
    SightCache *cache = sight_cache_create(1 << 20, 0.001);
    remember(cache, 1, 1);
    int patience = 3000;
    while (remembers(cache, 1) && --patience > 0)
        g_usleep(20 * G_TIME_SPAN_MILLISECOND);
    assert_true(patience > 0);
    sight_cache_free(cache);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_a_prompt_selects),
        cmocka_unit_test(test_a_contradicted_click_changes_only_its_surroundings),
        cmocka_unit_test(test_an_empty_box_gets_its_ellipse),
        cmocka_unit_test(test_any_prompt_is_honoured),
        cmocka_unit_test(test_the_cache_drops_what_was_used_longest_ago),
        cmocka_unit_test(test_sights_expire),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
