#include "training/example.h"

#include <sodium.h>

#include "base/file.h"
#include "base/memory.h"
#include "base/numbers.h"
#include "datasets/files.h"
#include "imaging/frame.h"
#include "imaging/resize.h"
#include "imaging/scores.h"
#include "training/colour.h"
#include "training/patch.h"

typedef struct {
    crypto_generichash_state hash;
    const ExampleOptions *options;
    Example *example;
    Buffer file;
    Size size; /* of the frame's file */
    Rect field_of_view;
} Reader;

static void hash_file(Reader *reader)
{
    crypto_generichash_update(&reader->hash, reader->file.data, reader->file.size);
}

static void keep_image(Example *example, const Frame *frame, int max_side)
{
    example->width = clamp_int(frame->field_of_view.width, 2, max_side);
    example->height = clamp_int(frame->field_of_view.height, 2, max_side);
    Image image = image_create((Size){example->width, example->height});
    frame_resize(frame, frame->field_of_view, &image);

    size_t count = size_pixels(image.size);
    example->pixels = xcalloc(count, sizeof(Pixel));
    for (size_t i = 0; i < count; i++)
        for (int c = 0; c < COLOURS; c++)
            example->pixels[i] |= (Pixel)image.pixels[i * RGB + c] << (8 * c);
    example->palette = colour_measure(example->pixels, count);
    image_free(&image);
}

static bool read_image(Reader *reader, const char *path, Error *error)
{
    FrameOptions options = {DEFAULT_MAX_PIXELS, CROP_AUTO, reader->options->max_side};
    Frame frame;
    if (!file_read(path, MAX_PICTURE_BYTES, &reader->file, error))
        return false;
    hash_file(reader);
    if (!frame_read(buffer_bytes(&reader->file), &options, &frame, error))
        return failure_within(error, "%s", path);
    reader->size = frame.size;
    reader->field_of_view = frame.field_of_view;
    Example *example = reader->example;
    keep_image(example, &frame, reader->options->max_side);
    example->fingerprint = fingerprint_take(buffer_bytes(&reader->file), example->pixels,
                                            (Size){example->width, example->height});
    frame_free(&frame);
    return true;
}

static void keep_mask(Example *example, const Mask *mask, Rect field_of_view)
{
    Map coverage = map_create((Size){example->width, example->height});
    mask_coverage(mask, rect_window(field_of_view), &coverage);
    for (size_t i = 0; i < size_pixels(coverage.size); i++)
        example->pixels[i] |= (Pixel)lrintf(coverage.values[i] * 255) << (8 * POLYP_CHANNEL);
    example->has_mask = true;
    example->polyp = example_polyp_circle(example);
    map_free(&coverage);
}

static bool read_mask(Reader *reader, const Sample *sample, Warnings *warnings, Error *error)
{
    Mask mask;
    MaskNotes notes = {0};
    TruthOptions options = {DEFAULT_MAX_PIXELS, reader->options->foreground, reader->size};
    if (!sample_read_mask(sample, options, &reader->file, &mask, &notes, error))
        return false;
    hash_file(reader);
    *warnings = notes.warnings;

    bool fits = mask_check_size(mask.size, reader->size, error);
    if (fits)
        keep_mask(reader->example, &mask, reader->field_of_view);
    mask_free(&mask);
    return fits || failure_within(error, "%s", sample->mask);
}

static void keep_depth(Example *example, Map *depth, Rect field_of_view, int size)
{
    Map kept = map_create((Size){size, size});
    depth_resize(depth, rect_window(field_of_view), &kept);
    example->depth = kept.values;
    example->depth_size = size;
}

static bool read_depth(Reader *reader, const Sample *sample, Error *error)
{
    Map depth;
    TruthOptions options = {DEFAULT_MAX_PIXELS, .frame = reader->size};
    if (!sample_read_depth(sample, options, &reader->file, &depth, error))
        return false;
    hash_file(reader);
    keep_depth(reader->example, &depth, reader->field_of_view, reader->options->depth_size);
    map_free(&depth);
    return true;
}

bool example_read(Example *example, const Sample *sample, const ExampleOptions *options,
                  Warnings *warnings, Error *error)
{
    *example = (Example){.sample = sample};
    Reader reader = {.options = options, .example = example};
    crypto_generichash_init(&reader.hash, NULL, 0, sizeof example->digest);
    bool ok = read_image(&reader, sample->image, error) &&
              (!sample->mask || read_mask(&reader, sample, warnings, error)) &&
              (!sample->depth || read_depth(&reader, sample, error));
    crypto_generichash_final(&reader.hash, example->digest, sizeof example->digest);
    buffer_free(&reader.file);
    return ok;
}

void example_free(Example *example)
{
    free(example->pixels);
    free(example->depth);
    example->pixels = NULL;
    example->depth = NULL;
}
