/* A training frame as it is kept in memory: its field of view, squeezed to a bounded size. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

/* Four bytes from the lowest: red, green, blue, and the share that is polyp. With the mask as a
 * fourth channel, no resampling can move it off the image. */
typedef uint32_t Pixel;

enum {
    COLOURS = 3,
    POLYP_CHANNEL = 3,
};

static inline int pixel_channel(Pixel pixel, int channel)
{
    return (int)(pixel >> (8 * channel) & 0xff);
}

/* How a frame is coloured: the mean and deviation of each channel's logarithm, on a scale where
 * white is 1. */
typedef struct {
    float mean[COLOURS], deviation[COLOURS];
} Palette;

typedef struct {
    int width, height; /* at least 2 */
    Pixel *pixels;
    bool has_mask;

    int depth_size;
    float *depth; /* [depth_size, depth_size], 0 where it is not known; or NULL */

    Palette palette;
} Example;
