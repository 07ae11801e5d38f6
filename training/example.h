/* A training frame as it is kept in memory: its field of view, squeezed to a bounded size. */
#pragma once

#include "datasets/dataset.h"
#include "imaging/mask_file.h"
#include "training/draw.h"
#include "training/fingerprint.h"

enum {
    DIGEST_BYTES = 16
};

/* How a frame is coloured: the mean and deviation of each channel's logarithm, on a scale where
 * white is 1. */
typedef struct {
    float mean[COLOURS], deviation[COLOURS];
} Palette;

typedef struct {
    int width, height; /* at least 2 */
    Pixel *pixels;
    bool has_mask;
    bool mask_is_taught; /* wholly, by another model */
    Circle polyp;        /* around all of them, in the unit square; of radius 0 if there is none */

    int depth_size;
    float *depth;         /* [depth_size, depth_size], 0 where it is not known; or NULL */
    bool depth_is_taught; /* by another model */

    Palette palette;
    const Sample *sample;
    uint8_t digest[DIGEST_BYTES]; /* of the contents of the sample's files */
    Fingerprint fingerprint;
} Example;

typedef struct {
    const Example *items;
    size_t count;
} Examples;

typedef struct {
    int max_side, depth_size; /* at least 2 */
    Foreground foreground;
} ExampleOptions;

/* The error names the file, and the warnings are the mask's. The caller frees the example whatever
 * the outcome. */
bool example_read(Example *example, const Sample *sample, const ExampleOptions *options,
                  Warnings *warnings, Error *error);

static inline bool has_own_mask(const Example *example)
{
    return example->has_mask && !example->mask_is_taught;
}

static inline bool has_own_depth(const Example *example)
{
    return example->depth && !example->depth_is_taught;
}

static inline size_t example_pixel_bytes(const Example *example)
{
    return (size_t)example->width * example->height * sizeof(Pixel);
}

static inline size_t example_depth_bytes(const Example *example)
{
    return (size_t)example->depth_size * example->depth_size * sizeof(float);
}

static inline size_t example_bytes(const Example *example)
{
    return example_pixel_bytes(example) + example_depth_bytes(example);
}

/* Releases the pixels and the depth; the rest stays valid. */
void example_free(Example *example);
