/* Every kernel of augmentation gives a thread to each pixel that it writes. */
#pragma once

#include "inference/cuda/kernels/view.h"
#include "training/draw.h"

/* One example's pixels or depth, on the card. */
typedef struct {
    const void *values; /* NULL for a depth that the example lacks */
    int size;           /* a side of the depth */
} Resident;

typedef struct {
    const Draw *draws;
    const Resident *examples;
    const Pixel *from;
    void *to;
    int batch, size; /* of what is written */
    int from_size;
    int pass; /* of the blur */
} AugmentArguments;

DECLARE_KERNEL(augment_warp_kernel, AugmentArguments);
DECLARE_KERNEL(augment_depth_kernel, AugmentArguments);
DECLARE_KERNEL(augment_mask_kernel, AugmentArguments);
DECLARE_KERNEL(augment_blur_kernel, AugmentArguments);
DECLARE_KERNEL(augment_colour_kernel, AugmentArguments);
