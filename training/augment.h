/* Augmentation: an example in, one place of a batch out. Geometry (warp.c) moves the image, the
 * mask and the depth together; appearance (colour.c, blur.c) changes the image alone.
 *
 * It is drawn here for every device. A card applies the draw by itself: see cuda/plugin.h. */
#pragma once

#include "base/random.h"
#include "training/example.h"
#include "training/step.h"

/* The recipe's keys of the same names. With every chance at 0, nothing is changed. */
typedef struct {
    double flip_chance, turn_chance;
    double warp_chance, rotation, zoom_min, zoom_max, shift, aspect;
    double close_up_chance, crop_chance, crop_zoom, crop_empty_chance;
    int crop_cuts_polyps;
    double cover_chance, paste_chance, decoy_chance;

    double colour_chance, borrow_chance;
    double brightness, channel_gain, gamma, contrast, saturation, hue;

    double blur_chance, blur, motion_chance, motion, noise_chance, noise;
} Augmentation;

/* The examples that patches may be taken from. */
typedef struct {
    int *indices;
    size_t count;
} Donors;

/* For images of this size. It depends on the arguments alone. The example may take on the colours
 * of `donor`, which are some other frame's. */
Draw augment_draw(const Augmentation *strengths, Examples examples, int index, const Palette *donor,
                  Random random, int size);

/* Working memory for one thread, for images of this size. Release it with free(). */
Pixel *augment_scratch(int image_size);

/* Writes the place's image, mask and depth. */
void augment_apply(const Draw *draw, Examples examples, const Batch *batch, int place,
                   Pixel *scratch);
