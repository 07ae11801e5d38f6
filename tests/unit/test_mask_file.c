/* One shape, saved in the ways that tools save masks and maps. */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>
#include <string.h>

#include <cmocka.h>

#include "base/memory.h"
#include "imaging/map_file.h"
#include "imaging/mask_file.h"
#include "imaging/png_chunk.h"
#include "imaging/scores.h"
#include "tests/unit/pictures.h"

enum {
    WIDTH = 96,
    HEIGHT = 64,
    AREA = WIDTH * HEIGHT,
};

static const Size size = {WIDTH, HEIGHT};

/* A large disc and a small one on a background, each with its samples. */
typedef struct {
    const char *format;
    int bands;
    VipsBandFormat type;
    float background[4], large[4], small[4];
} Drawing;

#define U8 VIPS_FORMAT_UCHAR
#define U16 VIPS_FORMAT_USHORT

typedef enum {
    LARGE = 1,
    SMALL = 2,
    BOTH = LARGE | SMALL,
} Discs;

static Discs disc_at(int at)
{
    int x = at % WIDTH, y = at / WIDTH;
    return hypot(x - 30, y - 30) < 20 ? LARGE : hypot(x - 75, y - 40) < 13 ? SMALL : 0;
}

static VipsImage *draw(const Drawing *drawing)
{
    static float samples[AREA * 4];
    const float *paints[] = {drawing->background, drawing->large, drawing->small};
    for (int at = 0; at < AREA; at++)
        memcpy(samples + at * drawing->bands, paints[disc_at(at)], drawing->bands * sizeof(float));
    VipsImage *floats = picture_of_samples(samples, size, drawing->bands, VIPS_FORMAT_FLOAT), *cast;
    assert_int_equal(vips_cast(floats, &cast, drawing->type, NULL), 0);
    void *stored = vips_image_write_to_memory(cast, NULL);
    VipsImage *picture = picture_of_samples(stored, size, drawing->bands, drawing->type);
    free(stored);
    g_object_unref(cast);
    g_object_unref(floats);
    return picture;
}

static Buffer save(const Drawing *drawing)
{
    return picture_save(draw(drawing), drawing->format);
}

/* Frees the mask. */
static void assert_discs(Mask *mask, Discs discs, double least_dice)
{
    uint8_t pixels[AREA];
    for (int at = 0; at < AREA; at++)
        pixels[at] = disc_at(at) & discs;
    Mask expected = mask_from_pixels(pixels, size);
    Scores scores;
    assert_true(mask_score(mask, &expected, &scores, &(Error){0}));
    if (scores.dice < least_dice)
        fail_msg("Dice is %f", scores.dice);
    mask_free(&expected);
    mask_free(mask);
}

/* Frees the file. */
static bool read_mask(Buffer file, const char *choice, Mask *mask, MaskNotes *notes, Error *error)
{
    Foreground foreground;
    assert_true(foreground_parse(choice, &foreground, error));
    bool ok = mask_read(buffer_bytes(&file), DEFAULT_MAX_PIXELS, foreground, mask, notes, error);
    buffer_free(&file);
    return ok;
}

static const struct {
    Drawing drawing;
    const char *foreground;
    Discs discs;
    const char *warning;
} readable[] = {
    {{".png", 1, U8, {0}, {255}, {255}}, "auto", BOTH},
    {{".png", 1, U8, {0}, {1}, {1}}, "auto", BOTH},
    {{".png", 1, U8, {0}, {100}, {100}}, "auto", BOTH},
    {{".png[bitdepth=1]", 1, U8, {0}, {255}, {255}}, "auto", BOTH},
    {{".tif[bitdepth=1]", 1, U8, {0}, {255}, {255}}, "auto", BOTH},
    {{".tif[bitdepth=1,miniswhite]", 1, U8, {0}, {255}, {255}}, "auto", BOTH},
    {{".png", 1, U16, {0}, {1}, {1}}, "auto", BOTH},
    {{".png", 1, U16, {0}, {255}, {255}}, "auto", BOTH},
    {{".png", 1, U16, {0}, {65535}, {65535}}, "auto", BOTH},
    {{".tif", 1, VIPS_FORMAT_INT, {0}, {1}, {1}}, "auto", BOTH},
    {{".tif", 1, VIPS_FORMAT_FLOAT, {0}, {1}, {1}}, "auto", BOTH},
    {{".png", 3, U8, {0}, {1, 1, 1}, {1, 1, 1}}, "auto", BOTH},
    {{".png[palette]", 3, U8, {0}, {128, 0, 0}, {128, 0, 0}}, "auto", BOTH},
    {{".png", 2, U8, {0, 255}, {255, 255}, {255, 255}}, "auto", BOTH},
    {{".png", 4, U8, {0}, {0, 0, 0, 255}, {0, 0, 0, 255}}, "auto", BOTH},
    {{".png", 4, U8, {255, 255, 255, 0}, {255, 0, 0, 100}, {255, 0, 0, 100}}, "auto", BOTH},
    {{".png", 4, U8, {0}, {255, 255, 255, 0}, {255, 255, 255, 0}}, "auto", BOTH},
    {{".jpg", 1, U8, {0}, {255}, {255}}, "auto", BOTH},
    {{".jpg[Q=30]", 3, U8, {0}, {255, 255, 255}, {255, 255, 255}}, "auto", BOTH, "not two-valued"},
    {{".jpg", 3, U8, {0}, {255, 0, 0}, {255, 0, 0}}, "auto", BOTH},
    {{".jpg", 3, U8, {0}, {255, 0, 0}, {0, 255, 0}}, "auto", BOTH, "several colours"},
    {{".png", 3, U8, {0}, {255, 0, 0}, {0, 128, 0}}, "auto", BOTH, "several colours"},
    {{".png", 1, U8, {0}, {0}, {0}}, "auto", 0},
    {{".png", 1, U8, {0}, {1}, {2}}, "2", SMALL},
    {{".png", 1, U8, {0}, {1}, {2}}, "3", 0, "none in the given foreground"},
    {{".jpg[Q=90]", 1, U8, {0}, {128}, {255}}, "255", SMALL},
    {{".png", 1, U8, {255}, {0}, {0}}, "0", BOTH},
    {{".jpg", 1, U8, {255}, {0}, {0}}, "black", BOTH},
    {{".png", 3, U8, {0}, {255, 0, 0}, {0, 255, 0}}, "#00ff00", SMALL},
    {{".jpg", 3, U8, {0}, {255, 0, 0}, {0, 255, 0}}, "255, 0, 0", LARGE},
};

static void test_each_form_of_mask_gives_its_shape(void **state)
{
    (void)state;
    for (size_t i = 0; i < COUNT_OF(readable); i++) {
        Mask mask;
        MaskNotes notes;
        Error error;
        if (!read_mask(save(&readable[i].drawing), readable[i].foreground, &mask, &notes, &error))
            fail_msg("case %zu: %s", i, error.message);
        bool lossy = strstr(readable[i].drawing.format, ".jpg");
        assert_discs(&mask, readable[i].discs, lossy ? 0.97 : 1);
        if (readable[i].warning)
            assert_non_null(strstr(notes.warnings.messages[0], readable[i].warning));
        else
            assert_string_equal(notes.warnings.messages[0], "");
    }
}

static void test_an_ambiguous_mask_is_refused_with_what_to_do(void **state)
{
    (void)state;
    static const struct {
        Drawing drawing;
        const char *words;
    } ambiguous[] = {
        {{".png", 1, U8, {0}, {1}, {2}}, "values 1, 2"},
        {{".png", 1, U8, {0}, {255}, {1}}, "values 1, 255"},
        {{".png", 1, U8, {0}, {128}, {255}}, "values 128, 255"},
        {{".jpg[Q=95]", 1, U8, {0}, {128}, {255}}, "several classes"},
        {{".png", 1, U8, {255}, {0}, {0}}, "inverted"},
        {{".jpg", 1, U8, {255}, {0}, {0}}, "inverted"},
        {{".png", 3, U8, {68, 1, 84}, {253, 231, 36}, {253, 231, 36}}, "not black"},
    };
    for (size_t i = 0; i < COUNT_OF(ambiguous); i++) {
        Mask mask;
        Error error;
        assert_false(read_mask(save(&ambiguous[i].drawing), "auto", &mask, NULL, &error));
        assert_int_equal(error.kind, ERROR_INVALID);
        assert_non_null(strstr(error.message, ambiguous[i].words));
        assert_non_null(strstr(error.message, "foreground"));
    }
}

static void test_a_blurred_mask_is_cut_halfway_with_a_warning(void **state)
{
    (void)state;
    VipsImage *sharp = draw(&(Drawing){"", 1, U8, {0}, {255}, {255}}), *blurred;
    assert_int_equal(vips_gaussblur(sharp, &blurred, 1.5, NULL), 0);
    g_object_unref(sharp);
    Mask mask;
    MaskNotes notes;
    assert_true(read_mask(picture_save(blurred, ".png"), "auto", &mask, &notes, &(Error){0}));
    assert_discs(&mask, BOTH, 0.99);
    assert_string_equal(notes.rule, "values above 127");
    assert_non_null(strstr(notes.warnings.messages[0], "not two-valued"));
}

static void test_a_nearly_black_stain_is_not_a_class(void **state)
{
    (void)state;
    uint8_t pixels[AREA];
    for (int at = 0; at < AREA; at++)
        pixels[at] = disc_at(at) ? 255 : at < 4 * WIDTH && at % WIDTH < 20 ? 11 : 0;
    Mask mask;
    Buffer file = picture_save(picture_of_samples(pixels, size, 1, U8), ".png");
    assert_true(read_mask(file, "auto", &mask, NULL, &(Error){0}));
    assert_discs(&mask, BOTH, 1);
}

static void test_a_number_names_a_palette_index(void **state)
{
    (void)state;
    Drawing drawing = {".png[palette]", 3, U8, {0}, {128, 0, 0}, {0, 128, 0}};
    Buffer file = save(&drawing);
    Bytes palette = png_chunk_find(buffer_bytes(&file), "PLTE");
    size_t green = 0;
    while (palette.data[green * RGB + 1] < 100)
        green++;
    Mask mask;
    assert_true(mask_read(buffer_bytes(&file), DEFAULT_MAX_PIXELS,
                          (Foreground){FOREGROUND_VALUE, green}, &mask, NULL, &(Error){0}));
    assert_discs(&mask, SMALL, 1);
    buffer_free(&file);
}

static void test_a_frame_is_not_taken_for_a_mask(void **state)
{
    (void)state;
    Image frame = tissue_image(size);
    Mask mask;
    Error error;
    assert_false(
        read_mask(picture_save(picture_of_image(&frame), ".jpg"), "auto", &mask, NULL, &error));
    assert_int_equal(error.kind, ERROR_INVALID);
    image_free(&frame);
}

static void test_a_malformed_foreground_is_a_usage_error(void **state)
{
    (void)state;
    static const char *const texts[] = {"", "-1", "65536", "1,2", "1,2,256", "1,2,3,", "#12345"};
    for (size_t i = 0; i < COUNT_OF(texts); i++) {
        Error error;
        assert_false(foreground_parse(texts[i], &(Foreground){0}, &error));
        assert_int_equal(error.kind, ERROR_USAGE);
    }
}

static void test_a_prediction_is_cut_at_its_full_scale_and_never_stretched(void **state)
{
    (void)state;
    static const struct {
        Drawing drawing;
        float threshold;
        Discs discs;
    } predictions[] = {
        {{".png", 1, U8, {9}, {128}, {127}}, 0.5f, LARGE},
        {{".png", 1, U8, {9}, {128}, {127}}, 0.3f, BOTH},
        {{".png", 1, U8, {0}, {90}, {40}}, 0.5f, 0},
        {{".png", 1, U8, {0}, {1}, {0}}, 0.5f, LARGE},
        {{".png", 1, U16, {0}, {32767}, {32768}}, 0.5f, SMALL},
        {{".tif", 1, VIPS_FORMAT_FLOAT, {0.1f}, {0.6f}, {0.4f}}, 0.5f, LARGE},
    };
    for (size_t i = 0; i < COUNT_OF(predictions); i++) {
        Buffer file = save(&predictions[i].drawing);
        Mask mask;
        PredictionOptions options = {DEFAULT_MAX_PIXELS, predictions[i].threshold};
        PredictionKind kind;
        assert_true(prediction_read(buffer_bytes(&file), options, &mask, &kind, &(Error){0}));
        assert_discs(&mask, predictions[i].discs, 1);
        buffer_free(&file);
    }
}

static void test_depth_keeps_its_precision_and_marks_what_is_unknown(void **state)
{
    (void)state;
    static const struct {
        Drawing drawing;
        float expected[3];
    } depths[] = {
        {{".png", 1, U16, {0}, {1}, {65535}}, {0, 1 / 65535.f, 1}},
        {{".png", 3, U8, {0}, {51, 51, 51}, {255, 255, 255}}, {0, 0.2f, 1}},
        {{".tif", 1, VIPS_FORMAT_FLOAT, {NAN}, {-1}, {37.5f}}, {0, 0, 37.5f}},
    };
    Map depth;
    Error error;
    for (size_t i = 0; i < COUNT_OF(depths); i++) {
        Buffer file = save(&depths[i].drawing);
        assert_true(depth_read(buffer_bytes(&file), DEFAULT_MAX_PIXELS, &depth, &error));
        for (int at = 0; at < AREA; at++)
            assert_true(depth.values[at] == depths[i].expected[disc_at(at)]);
        map_free(&depth);
        buffer_free(&file);
    }
    Buffer coloured = save(&(Drawing){".png", 3, U8, {0}, {200, 50, 0}, {0, 50, 200}});
    assert_false(depth_read(buffer_bytes(&coloured), DEFAULT_MAX_PIXELS, &depth, &error));
    assert_non_null(strstr(error.message, "in colour"));
    buffer_free(&coloured);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_each_form_of_mask_gives_its_shape),
        cmocka_unit_test(test_an_ambiguous_mask_is_refused_with_what_to_do),
        cmocka_unit_test(test_a_blurred_mask_is_cut_halfway_with_a_warning),
        cmocka_unit_test(test_a_nearly_black_stain_is_not_a_class),
        cmocka_unit_test(test_a_number_names_a_palette_index),
        cmocka_unit_test(test_a_frame_is_not_taken_for_a_mask),
        cmocka_unit_test(test_a_malformed_foreground_is_a_usage_error),
        cmocka_unit_test(test_a_prediction_is_cut_at_its_full_scale_and_never_stretched),
        cmocka_unit_test(test_depth_keeps_its_precision_and_marks_what_is_unknown),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
