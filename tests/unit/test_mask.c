/* What is computed from runs answers to the same thing computed pixel by pixel. */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>
#include <string.h>

#include <cmocka.h>

#include "base/memory.h"
#include "imaging/coco_rle.h"
#include "imaging/overlay.h"
#include "imaging/polygon.h"
#include "imaging/regions.h"
#include "imaging/scores.h"
#include "tests/unit/pictures.h"

enum {
    CASES = 300
};

typedef struct {
    Size size;
    uint8_t *pixels;
    Mask mask;
} Case;

static Case case_of_size(Random *random, Size size)
{
    uint8_t *pixels = random_mask_pixels(random, size);
    return (Case){size, pixels, mask_from_pixels(pixels, size)};
}

static Case random_case(Random *random)
{
    return case_of_size(random, random_size(random, 40));
}

static void case_free(Case *drawn)
{
    free(drawn->pixels);
    mask_free(&drawn->mask);
}

static bool is_set(const Case *drawn, int x, int y)
{
    return x >= 0 && y >= 0 && x < drawn->size.width && y < drawn->size.height &&
           drawn->pixels[y * drawn->size.width + x];
}

static Mask mask_of_text(const char *text, int width)
{
    Mask mask = {{width, (int)strlen(text) / width}};
    for (int i = 0; text[i]; i++) {
        if (text[i] == '#')
            mask_add_run(&mask, i / width, i % width, i % width + 1);
    }
    return mask;
}

static void test_intersection_and_counts_match_the_pixels(void **state)
{
    (void)state;
    Random random = {1};
    for (int i = 0; i < CASES; i++) {
        Case a = random_case(&random), b = case_of_size(&random, a.size);
        Mask both = mask_intersection(&a.mask, &b.mask);
        size_t area = size_pixels(a.size), counts[2][2] = {0};
        uint8_t *in_both = xmalloc(area);
        mask_to_pixels(&both, in_both);
        for (size_t at = 0; at < area; at++) {
            assert_int_equal(in_both[at], a.pixels[at] & b.pixels[at]);
            counts[a.pixels[at] != 0][b.pixels[at] != 0]++;
        }

        Scores scores;
        assert_true(mask_score(&a.mask, &b.mask, &scores, &(Error){0}));
        size_t found[2][2] = {{scores.tn, scores.fn}, {scores.fp, scores.tp}};
        assert_memory_equal(found, counts, sizeof counts);
        free(in_both);
        mask_free(&both);
        case_free(&a);
        case_free(&b);
    }
}

static void test_scores_of_a_worked_example_and_of_empty_masks(void **state)
{
    (void)state;
    Mask predicted = mask_of_text("###....."
                                  "###.....",
                                  8);
    Mask truth = mask_of_text(".####..."
                              ".####...",
                              8),
         empty = {truth.size};
    Scores scores;
    Error error;
    assert_true(mask_score(&predicted, &truth, &scores, &error));
    assert_true(scores.dice == 8 / 14.0 && scores.iou == 4 / 10.0 && scores.precision == 4 / 6.0);
    assert_true(scores.sensitivity == 4 / 8.0 && scores.specificity == 6 / 8.0);

    assert_true(mask_score(&empty, &empty, &scores, &error));
    assert_true(scores.both_empty && scores.dice == 1 && scores.iou == 1);
    assert_true(isnan(scores.sensitivity) && isnan(scores.precision));
    assert_true(mask_score(&empty, &truth, &scores, &error));
    assert_true(!scores.both_empty && scores.dice == 0 && isnan(scores.precision));
    assert_true(mask_score(&predicted, &empty, &scores, &error));
    assert_true(scores.dice == 0 && scores.precision == 0 && isnan(scores.sensitivity));

    assert_false(mask_score(&predicted, &(Mask){{2, 8}}, &scores, &error));
    assert_non_null(strstr(error.message, "2x8 but the image is 8x2"));
    mask_free(&predicted);
    mask_free(&truth);
}

static void flood(const Case *drawn, int x, int y, int region, int *regions)
{
    if (!is_set(drawn, x, y) || regions[y * drawn->size.width + x])
        return;
    regions[y * drawn->size.width + x] = region;
    for (int i = 0; i < 9; i++)
        flood(drawn, x + i % 3 - 1, y + i / 3 - 1, region, regions);
}

/* Each pixel's region, from 1, in reading order. */
static int *flood_all(const Case *drawn, int *count)
{
    int *regions = xcalloc(size_pixels(drawn->size), sizeof *regions);
    *count = 0;
    for (int at = 0; at < (int)size_pixels(drawn->size); at++) {
        if (drawn->pixels[at] && !regions[at])
            flood(drawn, at % drawn->size.width, at / drawn->size.width, ++*count, regions);
    }
    return regions;
}

static void test_regions_match_a_flood_fill(void **state)
{
    (void)state;
    Random random = {2};
    for (int i = 0; i < CASES; i++) {
        Case drawn = random_case(&random);
        int count, *regions = flood_all(&drawn, &count);
        uint32_t *labels = xcalloc(drawn.mask.count, sizeof *labels);
        assert_int_equal(mask_label_regions(&drawn.mask, labels), count);
        for (size_t j = 0; j < drawn.mask.count; j++) {
            Run run = drawn.mask.runs[j];
            assert_int_equal(labels[j] + 1, regions[run.y * drawn.size.width + run.start]);
        }
        free(labels);
        free(regions);
        case_free(&drawn);
    }
}

/* How often the polygon goes clockwise around the pixel's centre. */
static int winding(const Polygon *polygon, int x, int y)
{
    int turns = 0;
    for (size_t i = 0; i < polygon->count; i++) {
        Point a = polygon->points[i], b = polygon->points[(i + 1) % polygon->count];
        if ((a.y <= y) != (b.y <= y) && a.x + (y + 0.5 - a.y) * (b.x - a.x) / (b.y - a.y) > x + 0.5)
            turns += b.y > a.y ? 1 : -1;
    }
    return turns;
}

static void test_an_exact_polygon_holds_the_first_region_and_hugs_it(void **state)
{
    (void)state;
    Random random = {3};
    for (int i = 0; i < CASES; i++) {
        Case drawn = random_case(&random);
        int count, *regions = flood_all(&drawn, &count), width = drawn.size.width;
        Polygon polygon = mask_polygon(&drawn.mask, 0), rough = mask_polygon(&drawn.mask, 1);
        assert_true(count == 0 ? polygon.count == 0 : polygon.count >= 4 && rough.count >= 3);
        for (int y = 0; y < drawn.size.height; y++) {
            bool was_inside = false;
            for (int x = 0; x < width; x++) {
                bool inside = winding(&polygon, x, y) == 1, first = regions[y * width + x] == 1;
                assert_true(first ? inside : was_inside || !inside);
                assert_true(inside || !was_inside || regions[y * width + x - 1] == 1);
                was_inside = inside;
            }
        }
        polygon_free(&polygon);
        polygon_free(&rough);
        free(regions);
        case_free(&drawn);
    }
}

static void test_a_simplified_polygon_is_short_and_within_its_tolerance(void **state)
{
    (void)state;
    const int radius = 80, centre = 100;
    Mask disc = disc_mask((Size){2 * centre, 2 * centre}, (Point){centre, centre}, radius);
    Polygon polygon = mask_polygon(&disc, 1);
    assert_in_range(polygon.count, 16, 80);
    for (int y = 0; y < disc.size.height; y++) {
        for (int x = 0; x < disc.size.width; x++) {
            double beyond = hypot(x - centre, y - centre) - radius;
            if (fabs(beyond) > 1.5)
                assert_int_equal(winding(&polygon, x, y), beyond < 0);
        }
    }
    polygon_free(&polygon);
    mask_free(&disc);
}

static void test_coco_rle_is_what_pycocotools_writes(void **state)
{
    (void)state;
    Mask masks[] = {
        {{5, 4}},
        mask_of_text("######", 3),
        mask_of_text("#..#"
                     ".##."
                     "##.#",
                     4),
        disc_mask((Size){70, 50}, (Point){60, 45}, 9),
    };
    const char *const expected[] = {"d0", "06", "0110010O0000",
                                    "Sa21]18K1O1O1O1000000O11O0000001O1O1O1O4HgN"};
    for (size_t i = 0; i < COUNT_OF(masks); i++) {
        char *counts = coco_rle_encode(&masks[i]);
        assert_string_equal(counts, expected[i]);
        free(counts);
        mask_free(&masks[i]);
    }
}

static int take_rle_number(const char **text)
{
    int number = 0, scale = 1, bits;
    do {
        bits = *(*text)++ - '0';
        number += (bits & 0x1f) * scale;
        scale *= 32;
    } while (bits & 0x20);
    return bits & 0x10 ? number - scale : number;
}

static void test_coco_rle_decodes_to_the_mask(void **state)
{
    (void)state;
    Random random = {4};
    for (int i = 0; i < CASES; i++) {
        Case drawn = random_case(&random);
        char *counts = coco_rle_encode(&drawn.mask);
        const char *text = counts;
        int place = 0, height = drawn.size.height, lengths[2] = {0};
        for (int n = 0; *text; n++) {
            lengths[n % 2] = take_rle_number(&text) + (n > 2 ? lengths[n % 2] : 0);
            assert_true(n == 0 || lengths[n % 2] > 0);
            for (int end = place + lengths[n % 2]; place < end; place++)
                assert_int_equal(is_set(&drawn, place / height, place % height), n % 2);
        }
        assert_int_equal(place, size_pixels(drawn.size));
        free(counts);
        case_free(&drawn);
    }
}

static void test_an_overlay_paints_the_edge_tints_the_inside_and_leaves_the_rest(void **state)
{
    (void)state;
    Random random = {5};
    for (int i = 0; i < CASES; i++) {
        Case drawn = random_case(&random);
        Image plain = tissue_image(drawn.size), overlay = tissue_image(drawn.size);
        overlay_draw(&overlay, &drawn.mask);
        for (int at = 0; at < (int)size_pixels(drawn.size); at++) {
            int x = at % drawn.size.width, y = at / drawn.size.width;
            const uint8_t *before = plain.pixels + at * RGB, *after = overlay.pixels + at * RGB;
            bool inner = is_set(&drawn, x - 1, y) && is_set(&drawn, x + 1, y) &&
                         is_set(&drawn, x, y - 1) && is_set(&drawn, x, y + 1);
            if (!drawn.pixels[at])
                assert_memory_equal(after, before, RGB);
            else if (inner)
                assert_in_range(after[1], before[1] + 1, before[1] + 50);
            else
                assert_int_equal(after[1], UINT8_MAX);
        }
        image_free(&plain);
        image_free(&overlay);
        case_free(&drawn);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_intersection_and_counts_match_the_pixels),
        cmocka_unit_test(test_scores_of_a_worked_example_and_of_empty_masks),
        cmocka_unit_test(test_regions_match_a_flood_fill),
        cmocka_unit_test(test_an_exact_polygon_holds_the_first_region_and_hugs_it),
        cmocka_unit_test(test_a_simplified_polygon_is_short_and_within_its_tolerance),
        cmocka_unit_test(test_coco_rle_is_what_pycocotools_writes),
        cmocka_unit_test(test_coco_rle_decodes_to_the_mask),
        cmocka_unit_test(test_an_overlay_paints_the_edge_tints_the_inside_and_leaves_the_rest),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
