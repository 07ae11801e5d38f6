/* Our PNG encoders and decoder, each against libvips. */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>
#include <string.h>

#include <cmocka.h>

#include "base/memory.h"
#include "imaging/png.h"
#include "imaging/raster.h"
#include "tests/unit/pictures.h"

/* Few levels make ties, which is where Paeth's filter is easily got wrong. */
static uint8_t *random_bytes(Random *random, size_t count)
{
    int levels = random_chance(random, 0.5f) ? 256 : 5;
    uint8_t *bytes = xmalloc(count);
    for (size_t i = 0; i < count; i++)
        bytes[i] = random_below(random, levels);
    return bytes;
}

/* Empties the buffer. */
static void assert_holds(Buffer *png, const void *samples, size_t size)
{
    size_t loaded_size;
    void *loaded = picture_load(buffer_bytes(png), &loaded_size);
    assert_int_equal(loaded_size, size);
    assert_memory_equal(loaded, samples, size);
    free(loaded);
    buffer_free(png);
}

static void test_masks_are_written_exactly(void **state)
{
    (void)state;
    Random random = {1};
    for (int i = 0; i < 100; i++) {
        Size size = random_size(&random, i % 10 ? 40 : 700);
        uint8_t *pixels = random_mask_pixels(&random, size);
        Mask mask = mask_from_pixels(pixels, size);
        Buffer png = {0};
        png_encode_mask(&mask, &png);
        assert_holds(&png, pixels, size_pixels(size));
        mask_free(&mask);
        free(pixels);
    }
}

static void test_runs_of_every_length_are_written_exactly(void **state)
{
    (void)state;
    Mask mask = {{800, 800}};
    for (int y = 0; y < mask.size.height; y++)
        mask_add_run(&mask, y, 0, y);
    uint8_t *pixels = xmalloc(size_pixels(mask.size));
    mask_to_pixels(&mask, pixels);
    Buffer png = {0};
    png_encode_mask(&mask, &png);
    assert_holds(&png, pixels, size_pixels(mask.size));
    mask_free(&mask);
    free(pixels);
}

static void test_maps_and_images_are_written_exactly(void **state)
{
    (void)state;
    Random random = {2};
    for (int i = 0; i < 40; i++) {
        Size size = random_size(&random, i % 10 ? 40 : 400);
        size_t pixels = size_pixels(size);
        uint8_t *bytes = random_bytes(&random, pixels * RGB);
        int flat_from = random_below(&random, (int)pixels * RGB); /* which makes runs */
        memset(bytes + flat_from, i, random_below(&random, (int)pixels * RGB - flat_from));
        Buffer png = {0};
        png_encode_grey8(bytes, size, &png);
        assert_holds(&png, bytes, pixels);
        png_encode_grey16((const uint16_t *)bytes, size, &png);
        assert_holds(&png, bytes, pixels * sizeof(uint16_t));
        png_encode_image(&(Image){size, bytes}, &png);
        assert_holds(&png, bytes, pixels * RGB);
        free(bytes);
    }
}

static void test_a_note_is_found_again_and_leaves_the_pixels_alone(void **state)
{
    (void)state;
    const uint8_t pixels[] = {1, 2, 3, 4, 5, 6};
    Buffer png = {0};
    png_encode_grey8(pixels, (Size){3, 2}, &png);
    assert_null(png_find_note(buffer_bytes(&png), "made by"));
    png_add_note(&png, "made by", "a test");
    assert_null(png_find_note(buffer_bytes(&png), "made"));
    char *note = png_find_note(buffer_bytes(&png), "made by");
    assert_string_equal(note, "a test");
    free(note);
    assert_holds(&png, pixels, sizeof pixels);
}

static void test_every_filter_is_undone_in_any_number_of_bands(void **state)
{
    (void)state;
    static const char *const formats[] = {
        ".png[filter=none]",  ".png[filter=sub]", ".png[filter=up]", ".png[filter=avg]",
        ".png[filter=paeth]", ".png[filter=all]", ".png[interlace]",
    };
    Random random = {3};
    for (size_t i = 0; i < 6 * RGBA * COUNT_OF(formats); i++) {
        Size size = random_size(&random, i % 5 ? 20 : 120);
        int bands = 1 + i % RGBA;
        uint8_t *bytes = random_bytes(&random, size_pixels(size) * bands);
        Buffer png = picture_save(picture_of_samples(bytes, size, bands, VIPS_FORMAT_UCHAR),
                                  formats[i % COUNT_OF(formats)]);
        Raster raster;
        assert_true(raster_read(buffer_bytes(&png), (RasterOptions){DEFAULT_MAX_PIXELS}, &raster,
                                &(Error){0}));
        assert_true(size_equal(raster.size, size) && raster.bands == bands);
        assert_memory_equal(raster.samples, bytes, size_pixels(size) * bands);
        raster_free(&raster);
        buffer_free(&png);
        free(bytes);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_masks_are_written_exactly),
        cmocka_unit_test(test_runs_of_every_length_are_written_exactly),
        cmocka_unit_test(test_maps_and_images_are_written_exactly),
        cmocka_unit_test(test_a_note_is_found_again_and_leaves_the_pixels_alone),
        cmocka_unit_test(test_every_filter_is_undone_in_any_number_of_bands),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
