/* The selective scan's sizes, which CUDA's kernels read too. */
#pragma once

enum {
    SCAN_STATES = 16,                 /* for each channel */
    SCAN_COUPLINGS = 2 * SCAN_STATES, /* for each pixel: B, and then C */
};

/* Its inputs. The gradient has the last as well. */
enum {
    SCAN_X,
    SCAN_STEPS,
    SCAN_BC,
    SCAN_LOG_RATES,
    SCAN_DY,
};
