#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "base/numbers.h"

/* Four bytes from the lowest: red, green, blue, and the share that is polyp. With the mask as a
 * fourth channel, no resampling can move it off the image. */
typedef uint32_t Pixel;

enum {
    COLOURS = 3,
    POLYP_CHANNEL = 3,
    LIT = 32, /* the least brightness of what is surely no border */
};

static inline int pixel_channel(Pixel pixel, int channel)
{
    return (int)(pixel >> (8 * channel) & 0xff);
}

static inline bool pixel_is_polyp(Pixel pixel)
{
    return pixel_channel(pixel, POLYP_CHANNEL) > 127;
}

/* Its brightest colour. */
static inline int pixel_brightness(Pixel pixel)
{
    return max_int(pixel_channel(pixel, 0),
                   max_int(pixel_channel(pixel, 1), pixel_channel(pixel, 2)));
}
