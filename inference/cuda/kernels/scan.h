/* The selective scan. A block walks the whole route with 16 channels of one frame, a thread for
 * each of their states, and loads 16 pixels at a time. */
#pragma once

#include "inference/cuda/kernels/view.h"
#include "inference/ops/scan.h"

enum {
    SIDE = SCAN_STATES /* a block's channels, and a leg's pixels */
};

typedef struct {
    View x, steps, couplings, log_rates, dy;
    Sink sink;
    const int *route;
    int frames, length, channels;
    int strips, legs; /* a frame's blocks, and the route's pieces */

    /* For the gradient. */
    float *starts; /* [block, leg, thread]: the states before each leg */
    float *shares; /* [block, pixel, coupling]: of dB and dC */
} ScanArguments;

DECLARE_KERNEL(scan_kernel, ScanArguments);
DECLARE_KERNEL(scan_gradient_kernel, ScanArguments);

/* A thread for each value of the gradient that the blocks above leave unwritten. */
DECLARE_KERNEL(scan_finish_kernel, ScanArguments);
