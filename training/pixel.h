#pragma once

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
