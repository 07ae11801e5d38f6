/* What int8 makes of a product's factors. The reference and the kernels agree on every level.
 *
 * A pixel's channels are spread over the levels 0 to 255, from the lowest of them to the highest.
 * That range is found as the product runs, so nothing is calibrated. It has half the error of a
 * range centred on zero, since what follows an activation lies mostly on one side. The weights of
 * an output channel take the levels -127 to 127. */
#pragma once

enum {
    TOP_INPUT_LEVEL = 255,
    TOP_WEIGHT_LEVEL = 127,
    INT8_CHANNEL_MULTIPLE = 64, /* of the input: four terms a lane, in the widest vector */
};

#define INT8_MIN_SPAN 1e-30f /* a narrower range is all level 0 */

/* What to multiply by, to count half steps. Rounding is then done on whole numbers, where no
 * compiler can fuse it with that product and so round otherwise. */
static inline float int8_gain(float span, int top_level)
{
    return span > INT8_MIN_SPAN ? 2 * top_level / span : 0;
}

/* To the nearest, and ties away from zero. For an int or a vector of them. */
#define INT8_LEVEL(half_steps) (((half_steps) + 1 + ((half_steps) >> 31)) >> 1)
