/* Parts that architectures share. */
#pragma once

#include "models/net.h"

/* Feature maps come in fours, the finest first. */
enum {
    SKIPS = 4
};

/* mobilenet_v4.c. From RGB bytes to maps at strides 4, 8, 16 and 32, named "skip0" to "skip3". */
void mobilenet_v4_small(Net *net, Node *image, Node *skips[SKIPS]);

/* gpm.c */

typedef struct {
    int channels;  /* of the prior's embedding */
    bool residual; /* add to each skip by a gain that starts at zero, instead of replacing it */
} Gpm;

/* Refines an encoder's skips in place; they keep their shapes. The depth is one channel at any size
 * and in any unit, larger being farther. No gradient flows back into it. */
void gpm_refine(Net *net, Gpm gpm, Node *depth, Node *skips[SKIPS]);

/* pyramid.c */

/* Brings every map to the same number of channels. */
void pyramid_project(Net *net, Node *const maps[SKIPS], int channels, Node *projected[SKIPS]);

/* Merges such maps from the coarsest up, into one channel at the size of the finest. */
Node *pyramid_decode(Net *net, Node *const maps[SKIPS]);
