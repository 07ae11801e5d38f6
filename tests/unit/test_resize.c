/* Every form of the resize answers to one slow loop in double precision. */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>
#include <string.h>

#include <cmocka.h>

#include "base/memory.h"
#include "imaging/enlargement.h"
#include "imaging/resize.h"
#include "tests/unit/pictures.h"

enum {
    CASES = 200,
    LONGEST = 30,
};

static double weight(int source, int source_count, double offset, double step, int target)
{
    double centre = offset + (target + 0.5) * step, width = fmax(step, 1);
    double low = source == 0 ? -INFINITY : source;
    double high = source == source_count - 1 ? INFINITY : source + 1;
    return fmax(0, fmin(high, centre + width / 2) - fmax(low, centre - width / 2)) / width;
}

static double reference(const Map *source, Window window, Size target, int x, int y)
{
    double sum = 0;
    for (int v = 0; v < source->size.height; v++) {
        double down = weight(v, source->size.height, window.y, window.height / target.height, y);
        for (int u = 0; down > 0 && u < source->size.width; u++)
            sum += down * map_row(source, v)[u] *
                   weight(u, source->size.width, window.x, window.width / target.width, x);
    }
    return sum;
}

static void assert_resized(const Map *source, Window window, const Map *target, double tolerance)
{
    for (int y = 0; y < target->size.height; y++) {
        for (int x = 0; x < target->size.width; x++) {
            double expected = reference(source, window, target->size, x, y);
            assert_true(fabs(map_row(target, y)[x] - expected) <= tolerance);
        }
    }
}

/* It may reach beyond the source. */
static Window random_window(Random *random, Size size)
{
    Window window;
    window.x = random_uniform(random, -3, size.width);
    window.y = random_uniform(random, -3, size.height);
    window.width = random_uniform(random, 0.5f, size.width + 3);
    window.height = random_uniform(random, 0.5f, size.height + 3);
    return random_chance(random, 0.3f) ? rect_window(size_rect(size)) : window;
}

static Map random_map(Random *random, Size size)
{
    Map map = map_create(size);
    for (size_t i = 0; i < size_pixels(size); i++)
        map.values[i] = random_uniform(random, -1, 1);
    return map;
}

static Map map_of_bytes(const uint8_t *bytes, Size size, int stride)
{
    Map map = map_create(size);
    for (size_t i = 0; i < size_pixels(size); i++)
        map.values[i] = bytes[i * stride] / 255.f;
    return map;
}

static void test_enlarging_is_bilinear_and_shrinking_averages(void **state)
{
    (void)state;
    float pair[] = {0, 8}, four[4], six[] = {0, 3, 6, 30, 0, 0};
    map_resize(&(Map){{2, 1}, pair}, (Window){0, 0, 2, 1}, &(Map){{4, 1}, four});
    assert_memory_equal(four, ((float[]){0, 2, 6, 8}), sizeof four);
    map_resize(&(Map){{1, 6}, six}, (Window){0, 0, 1, 6}, &(Map){{1, 2}, pair});
    assert_true(fabsf(pair[0] - 3) < 1e-5f && fabsf(pair[1] - 10) < 1e-5f);
}

static void test_images_match_the_reference(void **state)
{
    (void)state;
    Random random = {1};
    for (int i = 0; i < CASES; i++) {
        Image source = image_create(random_size(&random, LONGEST));
        Image target = image_create(random_size(&random, LONGEST));
        for (size_t at = 0; at < size_pixels(source.size) * RGB; at++)
            source.pixels[at] = random_below(&random, 256);
        Window window = random_window(&random, source.size);
        image_resize(&source, window, &target);

        Map from = map_of_bytes(source.pixels + i % RGB, source.size, RGB);
        Map to = map_of_bytes(target.pixels + i % RGB, target.size, RGB);
        assert_resized(&from, window, &to, 0.51 / 255);
        map_free(&from);
        map_free(&to);
        image_free(&source);
        image_free(&target);
    }
}

static void test_maps_and_coverage_match_the_reference(void **state)
{
    (void)state;
    Random random = {2};
    for (int i = 0; i < CASES; i++) {
        Size size = random_size(&random, LONGEST);
        Window window = random_window(&random, size);
        Map source = random_map(&random, size), target = map_create(random_size(&random, LONGEST));
        map_resize(&source, window, &target);
        assert_resized(&source, window, &target, 1e-4);

        uint8_t *pixels = random_mask_pixels(&random, size);
        Mask mask = mask_from_pixels(pixels, size);
        Map drawn = map_of_bytes(pixels, size, 1);
        mask_coverage(&mask, window, &target);
        assert_resized(&drawn, window, &target, 1e-4);
        free(pixels);
        mask_free(&mask);
        map_free(&drawn);
        map_free(&source);
        map_free(&target);
    }
}

static void test_an_enlargement_has_the_same_values_and_misses_no_pixel_above_the_cut(void **state)
{
    (void)state;
    Random random = {3};
    for (int i = 0; i < CASES; i++) {
        Map source = random_map(&random, random_size(&random, 10));
        Map whole = map_create(random_size(&random, 60));
        Enlargement enlargement = enlargement_create(&source, whole.size);
        for (int y = 0; y < whole.size.height; y++)
            enlargement_read(&enlargement, (Run){y, 0, whole.size.width}, map_row(&whole, y));
        assert_resized(&source, rect_window(size_rect(source.size)), &whole, 1e-4);

        float cut = random_uniform(&random, -1, 1);
        Mask above = enlargement_above(&enlargement, cut);
        uint8_t *pixels = xmalloc(size_pixels(whole.size));
        mask_to_pixels(&above, pixels);
        for (size_t at = 0; at < size_pixels(whole.size); at++)
            assert_int_equal(pixels[at] != 0, whole.values[at] > cut);
        free(pixels);
        mask_free(&above);
        enlargement_free(&enlargement);
        map_free(&source);
        map_free(&whole);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_enlarging_is_bilinear_and_shrinking_averages),
        cmocka_unit_test(test_images_match_the_reference),
        cmocka_unit_test(test_maps_and_coverage_match_the_reference),
        cmocka_unit_test(test_an_enlargement_has_the_same_values_and_misses_no_pixel_above_the_cut),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
