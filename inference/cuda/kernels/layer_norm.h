/* Layer normalisation. inference/ops/layer_norm.c has the formulas.
 *
 * A team of neighbouring lanes takes a pixel, and walks along it once for each sum. All walks but
 * the first find it in the cache. */
#pragma once

#include "inference/cuda/kernels/view.h"

typedef struct {
    View x, affine, dy;
    Sink sink; /* y, or the gradient of x: that one is optional */
    View sums; /* optional: [blocks, 2, channels], which add up to the affine's gradient */
    int pixels, channels, width;
    int team; /* a power of two, up to WARP */
    float epsilon;
} LayerNormArguments;

DECLARE_KERNEL(layer_norm_kernel, LayerNormArguments);
DECLARE_KERNEL(layer_norm_gradient_kernel, LayerNormArguments);
