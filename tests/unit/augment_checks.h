/* Batches that a card augments, against the CPU's. Each fault is named on standard error.
 *
 * Of training/ it needs augment.c, warp.c, blur.c and colour.c, none of which needs a library. */
#pragma once

#include "inference/device.h"

/* Every kind of augmentation, alone and together, on examples of odd sizes. The size is even. */
int count_wrong_augmentations(const Device *card, int size);
