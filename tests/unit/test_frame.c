/* Files of every kind give the picture that was saved, or an error. */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>
#include <string.h>

#include <cmocka.h>

#include "base/memory.h"
#include "imaging/field_of_view.h"
#include "imaging/frame.h"
#include "imaging/resize.h"
#include "tests/unit/pictures.h"

static const Size small = {101, 67};

static void assert_reads_as(Buffer file, const Image *expected, double tolerance)
{
    Image image;
    Error error;
    if (!image_read(buffer_bytes(&file), DEFAULT_MAX_PIXELS, &image, &error))
        fail_msg("%s", error.message);
    assert_true(image_distance(&image, expected) <= tolerance);
    image_free(&image);
    buffer_free(&file);
}

static void assert_refused(Bytes file, size_t max_pixels, ErrorKind kind, const char *words)
{
    Image image;
    Error error;
    assert_false(image_read(file, max_pixels, &image, &error));
    assert_int_equal(error.kind, kind);
    assert_non_null(strstr(error.message, words));
}

static void append_little_endian(Buffer *file, uint32_t value, int size)
{
    for (int i = 0; i < size; i++)
        buffer_append(file, &(uint8_t){value >> 8 * i}, 1);
}

/* With 8 bits, the image's red is stored through a palette of greys that runs backwards. */
static Buffer save_bmp(const Image *image, int bits, bool top_down)
{
    Buffer file = {0};
    int entries = bits == 8 ? 256 : 0, height = image->size.height;
    const uint32_t fields[] = {0,
                               0,
                               54 + 4 * entries,
                               40,
                               image->size.width,
                               top_down ? -height : height,
                               1 | bits << 16,
                               0,
                               0,
                               0,
                               0,
                               0,
                               0};
    buffer_append(&file, "BM", 2);
    for (size_t i = 0; i < COUNT_OF(fields); i++)
        append_little_endian(&file, fields[i], 4);
    for (int i = 0; i < entries; i++)
        append_little_endian(&file, (255 - i) * 0x010101, 4);
    for (int y = 0; y < height; y++) {
        const uint8_t *p = image_row(image, top_down ? y : height - 1 - y);
        for (int x = 0; x < image->size.width; x++, p += RGB) {
            uint32_t value = bits == 8    ? 255 - p[0]
                             : bits == 16 ? p[0] >> 3 << 10 | p[1] >> 3 << 5 | p[2] >> 3
                                          : p[0] << 16 | p[1] << 8 | p[2];
            append_little_endian(&file, value, bits / 8);
        }
        append_little_endian(&file, 0, -image->size.width * bits / 8 & 3);
    }
    return file;
}

static Image grey_image(Size size)
{
    Image image = tissue_image(size);
    for (size_t i = 0; i < size_pixels(size) * RGB; i++)
        image.pixels[i] = image.pixels[i - i % RGB];
    return image;
}

static const struct {
    const char *format;
    double tolerance;
} kinds[] = {
    {".png", 0},
    {".png[interlace]", 0},
    {".png[palette,dither=0]", 5},
    {".jpg[Q=90]", 2},
    {".jpg[Q=90,interlace]", 2},
    {".jpg[Q=90,restart-interval=2]", 2},
    {".tif", 0},
    {".tif[bigtiff,tile,tile-width=32,tile-height=32]", 0},
    {".tif[compression=lzw]", 0},
    {".tif[compression=deflate]", 0},
    {".tif[compression=jpeg,Q=85]", 2},
    {".webp[lossless]", 0},
    {".webp[Q=90]", 2},
};

static void test_every_format_gives_the_picture(void **state)
{
    (void)state;
    Image image = tissue_image(small), grey = grey_image(small);
    for (size_t i = 0; i < COUNT_OF(kinds); i++)
        assert_reads_as(picture_save(picture_of_image(&image), kinds[i].format), &image,
                        kinds[i].tolerance);
    for (int top_down = 0; top_down < 2; top_down++) {
        assert_reads_as(save_bmp(&grey, 8, top_down), &grey, 0);
        assert_reads_as(save_bmp(&image, 16, top_down), &image, 3);
        assert_reads_as(save_bmp(&image, 24, top_down), &image, 0);
        assert_reads_as(save_bmp(&image, 32, top_down), &image, 0);
    }
    image_free(&image);
    image_free(&grey);
}

static void test_any_depth_and_number_of_bands_is_scaled_to_eight_bit_colour(void **state)
{
    (void)state;
    const int whites[] = {255, 1023, 4095, 16383, 65535};
    for (int bands = 1; bands <= 4; bands++) {
        Image image = bands < RGB ? grey_image(small) : tissue_image(small);
        size_t count = size_pixels(small) * bands;
        uint16_t *deep = xcalloc(count, sizeof *deep);
        for (size_t w = 0; w < COUNT_OF(whites); w++) {
            for (size_t i = 0; i < count; i++) {
                bool alpha = bands % 2 == 0 && (int)(i % bands) == bands - 1;
                int level = alpha ? 0 : image.pixels[i / bands * RGB + i % bands];
                deep[i] = alpha ? UINT16_MAX : (level * whites[w] + 127) / 255;
            }
            VipsImage *picture = picture_of_samples(deep, small, bands, VIPS_FORMAT_USHORT);
            assert_reads_as(picture_save(picture, w % 2 ? ".png" : ".tif"), &image, 0);
        }
        free(deep);
        image_free(&image);
    }
}

static void test_inks_become_the_colours_that_they_print(void **state)
{
    (void)state;
    Image image = tissue_image(small);
    uint8_t *inks = xcalloc(size_pixels(small), 4);
    for (size_t i = 0; i < size_pixels(small) * RGB; i++)
        inks[i / RGB * 4 + i % RGB] = 255 - image.pixels[i];
    for (int tiff = 0; tiff < 2; tiff++) {
        VipsImage *picture = picture_of_samples(inks, small, 4, VIPS_FORMAT_UCHAR);
        picture->Type = VIPS_INTERPRETATION_CMYK;
        assert_reads_as(picture_save(picture, tiff ? ".tif" : ".jpg[Q=95]"), &image, 2);
    }
    free(inks);
    image_free(&image);
}

static Image turned_by_libvips(VipsImage *picture)
{
    VipsImage *upright;
    assert_int_equal(vips_autorot(picture, &upright, NULL), 0);
    Image image = {{upright->Xsize, upright->Ysize}, vips_image_write_to_memory(upright, NULL)};
    g_object_unref(upright);
    return image;
}

static void test_each_orientation_is_upright_whether_shrunk_or_not(void **state)
{
    (void)state;
    Image stored = tissue_image((Size){163, 101});
    for (int orientation = 1; orientation <= 8; orientation++) {
        VipsImage *picture = picture_of_image(&stored);
        vips_image_set_int(picture, VIPS_META_ORIENTATION, orientation);
        Image upright = turned_by_libvips(picture);
        assert_reads_as(picture_save(g_object_ref(picture), ".tif"), &upright, 0);
        Buffer file = picture_save(picture, ".jpg[Q=98]");

        Frame frame;
        FrameOptions options = {DEFAULT_MAX_PIXELS, CROP_NONE, .min_side = 24};
        assert_true(frame_read(buffer_bytes(&file), &options, &frame, &(Error){0}));
        assert_true(size_equal(frame.size, upright.size));
        assert_true(frame.image.size.width < frame.size.width / 3);
        Image found = image_create((Size){8, 8}), expected = image_create(found.size);
        Rect crop = {20, 12, 70, 80};
        frame_resize(&frame, crop, &found);
        image_resize(&upright, rect_window(crop), &expected);
        assert_true(image_distance(&found, &expected) < 0.7);

        assert_reads_as(file, &upright, 1);
        image_free(&found);
        image_free(&expected);
        image_free(&upright);
        frame_free(&frame);
    }
    image_free(&stored);
}

/* A JPEG with these APP1 segments, each given after its length. */
static Buffer with_segments(const Buffer *jpeg, const Bytes *segments, size_t count)
{
    Buffer file = {0};
    buffer_append(&file, jpeg->data, 2);
    for (size_t i = 0; i < count; i++) {
        buffer_append(&file, (uint8_t[]){0xff, 0xe1, 0, 2 + segments[i].size}, 4);
        buffer_append(&file, segments[i].data, segments[i].size);
    }
    buffer_append(&file, jpeg->data + 2, jpeg->size - 2);
    return file;
}

static void test_a_jpeg_s_orientation_is_found_however_it_is_written(void **state)
{
    (void)state;
#define SEGMENT(text) ((Bytes){(const uint8_t *)(text), sizeof(text) - 1})
#define INTEL(value) SEGMENT("Exif\0\0II*\0\10\0\0\0\1\0\22\1\3\0\1\0\0\0" value "\0\0\0")
#define MOTOROLA(rest) SEGMENT("Exif\0\0MM\0*\0\0\0\10\0\1\1\22" rest)
    const struct {
        bool turned;
        Bytes segments[2];
    } cases[] = {
        {true, {INTEL("\6")}},
        {true, {MOTOROLA("\0\3\0\0\0\1\0\6\0\0")}},
        {true, {MOTOROLA("\0\4\0\0\0\1\0\0\0\6")}}, /* 32 bits wide */
        {true, {SEGMENT("http://ns.adobe.com/xap/1.0/"), INTEL("\6")}},
        {false, {INTEL("\1"), INTEL("\6")}},
        {false, {INTEL("\0")}},
        {false, {INTEL("\11")}},
        {false, {MOTOROLA("\0\3")}},
        {false, {SEGMENT("Exif"), SEGMENT("")}},
    };
    Image image = tissue_image(small);
    Buffer jpeg = picture_save(picture_of_image(&image), ".jpg[strip]");
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        Buffer file = with_segments(&jpeg, cases[i].segments, cases[i].segments[1].data ? 2 : 1);
        ImageInfo info;
        assert_true(image_probe(buffer_bytes(&file), DEFAULT_MAX_PIXELS, &info, &(Error){0}));
        assert_int_equal(info.size.width, cases[i].turned ? small.height : small.width);
        for (size_t size = 3; size < 40; size++)
            assert_refused((Bytes){file.data, size}, DEFAULT_MAX_PIXELS, ERROR_INVALID, "damaged");
        buffer_free(&file);
    }
    buffer_free(&jpeg);
    image_free(&image);
}

static Buffer save_kind(const Image *image, size_t kind)
{
    return kind < COUNT_OF(kinds) ? picture_save(picture_of_image(image), kinds[kind].format)
                                  : save_bmp(image, 24, false);
}

/* A file may lose a tail that holds no pixels and still be read. */
static void test_a_truncated_file_is_refused_or_whole(void **state)
{
    (void)state;
    Random random = {1};
    Image image = tissue_image(small);
    for (size_t kind = 0; kind <= COUNT_OF(kinds); kind++) {
        Buffer file = save_kind(&image, kind);
        Image whole, read;
        Error error;
        assert_true(image_read(buffer_bytes(&file), DEFAULT_MAX_PIXELS, &whole, &error));
        assert_refused((Bytes){file.data, file.size / 2}, DEFAULT_MAX_PIXELS, ERROR_INVALID,
                       "damaged or truncated");
        for (int i = 0; i < 30; i++) {
            size_t size = file.size - 1 - random_below(&random, i % 2 ? 40 : (int)file.size);
            uint8_t *part = memcpy(xmalloc(size), file.data, size);
            if (image_read((Bytes){part, size}, DEFAULT_MAX_PIXELS, &read, &error))
                assert_true(image_distance(&read, &whole) == 0);
            image_free(&read);
            free(part);
        }
        image_free(&whole);
        buffer_free(&file);
    }
    image_free(&image);
}

static void test_a_hole_in_compressed_pixels_is_refused(void **state)
{
    (void)state;
    static const char *const formats[] = {
        ".png",
        ".png[interlace]",
        ".jpg[strip]",
        ".jpg[strip,interlace]",
        ".tif[compression=lzw]",
        ".tif[compression=deflate]",
        ".tif[compression=jpeg]",
    };
    Image image = tissue_image((Size){400, 300});
    for (size_t i = 0; i < COUNT_OF(formats); i++) {
        Buffer file = picture_save(picture_of_image(&image), formats[i]);
        memset(file.data + file.size / 2, 0, file.size / 10);
        assert_refused(buffer_bytes(&file), DEFAULT_MAX_PIXELS, ERROR_INVALID, "damaged");
        buffer_free(&file);
    }
    image_free(&image);
}

static void test_a_jpeg_may_be_padded_but_not_closed_early(void **state)
{
    (void)state;
    static const uint8_t padding[100], end[] = {0xff, 0xd9};
    Image image = tissue_image(small);
    Buffer file = picture_save(picture_of_image(&image), ".jpg[strip,Q=90]"), early = {0};
    buffer_append(&early, file.data, file.size * 3 / 4);
    buffer_append(&early, end, sizeof end);
    assert_refused(buffer_bytes(&early), DEFAULT_MAX_PIXELS, ERROR_INVALID, "damaged");
    buffer_free(&early);

    file.size -= sizeof end;
    buffer_append(&file, padding, sizeof padding);
    buffer_append(&file, end, sizeof end);
    buffer_printf(&file, "a maker's trailer");
    assert_reads_as(file, &image, 2);
    image_free(&image);
}

static void test_any_change_to_a_png_s_header_is_damage(void **state)
{
    (void)state;
    Image image = tissue_image(small);
    Buffer file = picture_save(picture_of_image(&image), ".png[strip]");
    for (size_t at = 8; at < 33; at++) {
        file.data[at] ^= 0x10;
        assert_refused(buffer_bytes(&file), DEFAULT_MAX_PIXELS, ERROR_INVALID, "damaged");
        file.data[at] ^= 0x10;
    }
    assert_reads_as(file, &image, 0);
    image_free(&image);
}

/* Some changes cannot be noticed. The sanitizers watch those. */
static void test_changed_bytes_give_a_picture_of_the_probed_size_or_a_message(void **state)
{
    (void)state;
    Random random = {2};
    Image image = tissue_image((Size){33, 21});
    for (size_t kind = 0; kind <= COUNT_OF(kinds); kind++) {
        Buffer file = save_kind(&image, kind);
        for (int i = 0; i < 100; i++) {
            uint8_t *changed = memcpy(xmalloc(file.size), file.data, file.size);
            int at = random_below(&random, i % 2 ? 60 : (int)file.size);
            changed[at] = random_below(&random, 256);
            Image read;
            ImageInfo info;
            Error error = {0};
            if (image_read((Bytes){changed, file.size}, 1 << 20, &read, &error))
                assert_true(image_probe((Bytes){changed, file.size}, 1 << 20, &info, &error) &&
                            size_equal(info.size, read.size));
            else
                assert_in_range(error.kind, ERROR_TOO_LARGE, ERROR_INVALID);
            image_free(&read);
            free(changed);
        }
        buffer_free(&file);
    }
    image_free(&image);
}

static void test_the_pixel_limit_is_exact_in_every_format(void **state)
{
    (void)state;
    Image image = tissue_image(small);
    for (size_t kind = 0; kind <= COUNT_OF(kinds); kind++) {
        Buffer file = save_kind(&image, kind);
        ImageInfo info;
        assert_true(image_probe(buffer_bytes(&file), size_pixels(small), &info, &(Error){0}));
        assert_refused(buffer_bytes(&file), size_pixels(small) - 1, ERROR_TOO_LARGE, "101x67");
        buffer_free(&file);
    }
    image_free(&image);
}

static void test_what_is_not_one_picture_gets_advice(void **state)
{
    (void)state;
    static const uint8_t video[] = "\0\0\0\x18"
                                   "ftypisom",
                         drawing[] = "<svg></svg>";
    assert_refused((Bytes){video, 0}, 1, ERROR_UNSUPPORTED, "empty");
    assert_refused((Bytes){video, sizeof video}, 1, ERROR_UNSUPPORTED, "ffmpeg");
    assert_refused((Bytes){drawing, sizeof drawing}, 1, ERROR_UNSUPPORTED, "not a JPEG");

    Image image = tissue_image((Size){40, 90});
    Buffer pages = picture_save(picture_of_image(&image), ".tif[page-height=30]");
    Buffer animation = picture_save(picture_of_image(&image), ".webp[page-height=30]");
    assert_refused(buffer_bytes(&pages), DEFAULT_MAX_PIXELS, ERROR_UNSUPPORTED, "3 pages");
    assert_refused(buffer_bytes(&animation), DEFAULT_MAX_PIXELS, ERROR_UNSUPPORTED, "3 frames");
    buffer_free(&pages);
    buffer_free(&animation);
    image_free(&image);
}

static void test_a_tiff_of_a_rare_kind_is_named_and_not_misread(void **state)
{
    (void)state;
    Image image = tissue_image(small);
    Buffer file = picture_save(picture_of_image(&image), ".tif");
    static const uint8_t says_rgb[] = {0x06, 0x01, 3, 0, 1, 0, 0, 0, 2};
    uint8_t *entry = memmem(file.data, file.size, says_rgb, sizeof says_rgb);
    assert_non_null(entry);
    entry[sizeof says_rgb - 1] = 6;
    assert_refused(buffer_bytes(&file), DEFAULT_MAX_PIXELS, ERROR_UNSUPPORTED, "YCbCr");
    buffer_free(&file);
    image_free(&image);

    for (int big = 0; big < 2; big++) {
        file = picture_save(
            picture_of_samples((double[RGB]){0}, (Size){1, 1}, RGB, VIPS_FORMAT_DOUBLE),
            big ? ".tif[bigtiff]" : ".tif");
        assert_refused(buffer_bytes(&file), DEFAULT_MAX_PIXELS, ERROR_UNSUPPORTED, "64 bits");
        buffer_free(&file);
    }
}

/* With its corners cut, as by an endoscope. */
static void paste_view(Image *screen, Rect place)
{
    Image view = tissue_image(rect_size(place));
    for (int y = 0; y < place.height; y++) {
        int corner = (int)fmax(0, place.height / 5.0 - fmin(y, place.height - 1 - y));
        memcpy(image_row(screen, place.y + y) + (place.x + corner) * RGB,
               image_row(&view, y) + corner * RGB, (place.width - 2 * corner) * RGB);
    }
    image_free(&view);
}

/* A tower's screen: the view, lines of white strokes for text, and a second picture. */
static Image screen_capture(Rect view, int border)
{
    Image screen = image_create((Size){960, 540});
    memset(screen.pixels, border, size_pixels(screen.size) * RGB);
    for (int y = 20; y < 300; y++) {
        for (int x = 20; y % 25 < 14 && x < 220; x += 7)
            memset(image_row(&screen, y) + x * RGB, UINT8_MAX, 2 * RGB);
    }
    paste_view(&screen, (Rect){20, 350, 200, 160});
    paste_view(&screen, view);
    return screen;
}

static void assert_near(Rect found, Rect expected, int tolerance)
{
    assert_true(abs(found.x - expected.x) <= tolerance && abs(found.y - expected.y) <= tolerance);
    assert_true(abs(found.width - expected.width) <= 2 * tolerance);
    assert_true(abs(found.height - expected.height) <= 2 * tolerance);
}

static void test_the_view_is_found_in_a_screen_capture(void **state)
{
    (void)state;
    Random random = {3};
    for (int i = 0; i < 20; i++) {
        Rect view = {.height = i % 4 ? 300 + random_below(&random, 200) : 540};
        view.width = view.height + random_below(&random, view.height / 4);
        view.x = 260 + random_below(&random, 701 - view.width);
        view.y = random_below(&random, 541 - view.height);
        Image screen = screen_capture(view, i % 2 * 16);
        assert_near(field_of_view_find(&screen), view, 0);

        Buffer file = picture_save(picture_of_image(&screen), ".jpg[Q=90]");
        Frame frame;
        FrameOptions options = {DEFAULT_MAX_PIXELS, CROP_AUTO, .min_side = 256};
        assert_true(frame_read(buffer_bytes(&file), &options, &frame, &(Error){0}));
        assert_near(frame.field_of_view, view, 8);
        assert_true(view.height * frame.image.size.height / frame.size.height >= 256 * 3 / 4 - 8);
        frame_free(&frame);
        buffer_free(&file);
        image_free(&screen);
    }
}

static void test_a_second_picture_that_touches_the_view_is_left_out(void **state)
{
    (void)state;
    for (int gap = 0; gap < 20; gap += 3) {
        Rect view = {220 + gap, gap % 2 ? 0 : 60, 600, gap % 2 ? 540 : 430};
        Image screen = screen_capture(view, gap % 2 * 16);
        assert_near(field_of_view_find(&screen), view, view.width / 100);
        image_free(&screen);
    }
}

static void test_a_label_that_blacks_out_a_corner_cuts_nothing_away(void **state)
{
    (void)state;
    Image image = tissue_image((Size){620, 530});
    for (int y = 240; y < image.size.height; y++)
        memset(image_row(&image, y), 0, 200 * RGB);
    assert_near(field_of_view_find(&image), size_rect(image.size), 0);
    image_free(&image);
}

static void test_tissue_in_shadow_is_never_cut_away(void **state)
{
    (void)state;
    Random random = {4};
    for (int i = 0; i < 40; i++) {
        Image image = tissue_image((Size){320, 256});
        float angle = random_uniform(&random, 0, 2 * M_PI), dimmest = i % 2 * 0.05f;
        for (size_t at = 0; at < size_pixels(image.size) * RGB; at++) {
            int x = at / RGB % image.size.width - 160, y = at / RGB / image.size.width - 128;
            float light = 0.4f + (x * cosf(angle) + y * sinf(angle)) / 150;
            image.pixels[at] *= fminf(fmaxf(light, dimmest), 1);
        }
        assert_near(field_of_view_find(&image), size_rect(image.size), 0);
        image_free(&image);
    }
}

int main(void)
{
    /* Frames never touch the disk: any that libvips would put there if it were large now fails. */
    setenv("VIPS_DISC_THRESHOLD", "1", true);
    setenv("TMPDIR", "/dev/null/nowhere", true);

    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_every_format_gives_the_picture),
        cmocka_unit_test(test_any_depth_and_number_of_bands_is_scaled_to_eight_bit_colour),
        cmocka_unit_test(test_inks_become_the_colours_that_they_print),
        cmocka_unit_test(test_each_orientation_is_upright_whether_shrunk_or_not),
        cmocka_unit_test(test_a_jpeg_s_orientation_is_found_however_it_is_written),
        cmocka_unit_test(test_a_truncated_file_is_refused_or_whole),
        cmocka_unit_test(test_a_hole_in_compressed_pixels_is_refused),
        cmocka_unit_test(test_a_jpeg_may_be_padded_but_not_closed_early),
        cmocka_unit_test(test_any_change_to_a_png_s_header_is_damage),
        cmocka_unit_test(test_changed_bytes_give_a_picture_of_the_probed_size_or_a_message),
        cmocka_unit_test(test_the_pixel_limit_is_exact_in_every_format),
        cmocka_unit_test(test_what_is_not_one_picture_gets_advice),
        cmocka_unit_test(test_a_tiff_of_a_rare_kind_is_named_and_not_misread),
        cmocka_unit_test(test_the_view_is_found_in_a_screen_capture),
        cmocka_unit_test(test_a_second_picture_that_touches_the_view_is_left_out),
        cmocka_unit_test(test_a_label_that_blacks_out_a_corner_cuts_nothing_away),
        cmocka_unit_test(test_tissue_in_shadow_is_never_cut_away),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
