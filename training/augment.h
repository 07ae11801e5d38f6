/* Augmentation: an example in, one place of a batch out. Geometry (warp.c) moves the image, the
 * mask and the depth together; appearance (colour.c, blur.c) changes the image alone. */
#pragma once

#include "base/random.h"
#include "training/example.h"
#include "training/step.h"

/* The recipe's keys of the same names. With every chance at 0, nothing is changed. */
typedef struct {
    double flip_chance, turn_chance;
    double warp_chance, rotation, zoom_min, zoom_max, shift, aspect;
    double crop_chance, crop_zoom, crop_empty_chance;

    double colour_chance, borrow_chance;
    double brightness, channel_gain, gamma, contrast, saturation, hue;

    double blur_chance, blur, motion_chance, motion, noise_chance, noise;
} Augmentation;

/* Working memory for one thread, for images of this size. Release it with free(). */
Pixel *augment_scratch(int image_size);

/* What is written depends on the arguments alone. The example may take on the colours of `donor`,
 * which are some other frame's. */
void augment(const Augmentation *strengths, const Example *example, const Palette *donor,
             Random random, const Batch *batch, int place, Pixel *scratch);
