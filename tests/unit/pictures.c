#include "tests/unit/pictures.h"

#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <string.h>

#include <cmocka.h>

#include "base/memory.h"
#include "imaging/format.h"

Size random_size(Random *random, int longest)
{
    int width = 1 + random_below(random, longest);
    return (Size){width, 1 + random_below(random, longest)};
}

static void draw_disc(uint8_t *pixels, Size size, Point centre, int radius)
{
    for (int y = 0; y < size.height; y++) {
        for (int x = 0; x < size.width; x++) {
            if (hypot(x - centre.x, y - centre.y) <= radius)
                pixels[y * size.width + x] = UINT8_MAX;
        }
    }
}

uint8_t *random_mask_pixels(Random *random, Size size)
{
    static const float densities[] = {0, 0, 0, 0.05f, 0.4f, 0.6f, 0.95f, 1};
    float density = densities[random_below(random, COUNT_OF(densities))];
    uint8_t *pixels = xmalloc(size_pixels(size));
    for (size_t i = 0; i < size_pixels(size); i++)
        pixels[i] = random_chance(random, density) ? UINT8_MAX : 0;
    for (int discs = random_below(random, 4); discs > 0; discs--) {
        int x = random_below(random, size.width), y = random_below(random, size.height);
        draw_disc(pixels, size, (Point){x, y}, random_below(random, 1 + size.width / 2));
    }
    return pixels;
}

Mask mask_from_pixels(const uint8_t *pixels, Size size)
{
    Mask mask = {size};
    for (int y = 0; y < size.height; y++)
        mask_add_row(&mask, y, pixels + (size_t)y * size.width);
    return mask;
}

void mask_to_pixels(const Mask *mask, uint8_t *pixels)
{
    memset(pixels, 0, size_pixels(mask->size));
    for (size_t i = 0; i < mask->count; i++) {
        Run run = mask->runs[i];
        memset(pixels + (size_t)run.y * mask->size.width + run.start, 255, run.end - run.start);
    }
}

Mask disc_mask(Size size, Point centre, int radius)
{
    uint8_t *pixels = xcalloc(size_pixels(size), 1);
    draw_disc(pixels, size, centre, radius);
    Mask mask = mask_from_pixels(pixels, size);
    free(pixels);
    return mask;
}

void assert_masks_equal(const Mask *a, const Mask *b)
{
    assert_true(size_equal(a->size, b->size));
    assert_int_equal(a->count, b->count);
    assert_memory_equal(a->runs, b->runs, a->count * sizeof *a->runs);
}

Image tissue_image(Size size)
{
    Image image = image_create(size);
    for (int y = 0; y < size.height; y++) {
        for (int x = 0; x < size.width; x++) {
            float u = (x + 0.5f) / size.width, v = (y + 0.5f) / size.height;
            uint8_t *pixel = image_row(&image, y) + x * RGB;
            pixel[0] = (uint8_t)(140 + 110 * u);
            pixel[1] = (uint8_t)(50 + 90 * v);
            pixel[2] = (uint8_t)(70 + 30 * sinf(9 * u + 5 * v));
        }
    }
    return image;
}

double image_distance(const Image *a, const Image *b)
{
    assert_true(size_equal(a->size, b->size));
    size_t count = size_pixels(a->size) * RGB;
    double sum = 0;
    for (size_t i = 0; i < count; i++)
        sum += abs(a->pixels[i] - b->pixels[i]);
    return sum / count;
}

VipsImage *picture_of_samples(const void *samples, Size size, int bands, VipsBandFormat type)
{
    imaging_start();
    size_t bytes = size_pixels(size) * bands * vips_format_sizeof(type);
    VipsImage *picture =
        vips_image_new_from_memory_copy(samples, bytes, size.width, size.height, bands, type);
    if (type == VIPS_FORMAT_USHORT)
        picture->Type = bands >= RGB ? VIPS_INTERPRETATION_RGB16 : VIPS_INTERPRETATION_GREY16;
    else
        picture->Type = bands >= RGB ? VIPS_INTERPRETATION_sRGB : VIPS_INTERPRETATION_B_W;
    return picture;
}

VipsImage *picture_of_image(const Image *image)
{
    return picture_of_samples(image->pixels, image->size, RGB, VIPS_FORMAT_UCHAR);
}

Buffer picture_save(VipsImage *picture, const char *format)
{
    void *data;
    size_t size;
    assert_int_equal(vips_image_write_to_buffer(picture, format, &data, &size, NULL), 0);
    Buffer file = {0};
    buffer_append(&file, data, size);
    g_free(data);
    g_object_unref(picture);
    return file;
}

void *picture_load(Bytes file, size_t *size)
{
    imaging_start();
    VipsImage *picture =
        vips_image_new_from_buffer(file.data, file.size, "", "fail_on", VIPS_FAIL_ON_WARNING, NULL);
    assert_non_null(picture);
    void *samples = vips_image_write_to_memory(picture, size);
    assert_non_null(samples);
    g_object_unref(picture);
    return samples;
}
