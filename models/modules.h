/* Parts that architectures share. */
#pragma once

#include "models/net.h"

static const Standardization IMAGENET = {{0.485f, 0.456f, 0.406f}, {0.229f, 0.224f, 0.225f}};

/* Trunks take a standardised image. */

/* mobilenet_v4.c. Gives maps at strides 4, 8, 16 and 32, named "skip0" to "skip3". */
void mobilenet_v4_small(Net *net, Node *image, Node *skips[SKIPS]);

/* dinov2.c */

enum {
    DINOV2_PATCH = 14
};

/* Gives the patches' tokens after every third block, normalised, and named "tap0" to "tap3". */
void dinov2_small(Net *net, Node *image, Node *taps[SKIPS]);

/* pvt_v2.c and vmamba.c. Each gives maps at strides 4, 8, 16 and 32. */
void pvt_v2_b2(Net *net, Node *image, Node *skips[SKIPS]);
void vmamba(Net *net, Node *image, Node *skips[SKIPS]);

/* gpm.c */

/* The two halves of its attention units. Their tensors are named in the current scope. */
Node *gate_pixels(Net *net, Node *x);
Node *gate_channels(Net *net, Node *x);

typedef struct {
    int channels;  /* of the prior's embedding */
    bool residual; /* add to each skip by a gain that starts at zero, instead of replacing it */
} Gpm;

/* Refines an encoder's skips in place; they keep their shapes. The depth is one channel at any size
 * and in any unit, larger being farther. No gradient flows back into it. */
void gpm_refine(Net *net, Gpm gpm, Node *depth, Node *skips[SKIPS]);

/* pyramid.c */

/* Brings each map to its number of channels. The two coarsest get the same number. */
void pyramid_project(Net *net, Node *const maps[SKIPS], const int channels[SKIPS],
                     Node *projected[SKIPS]);

/* Merges such maps from the coarsest up, into one channel at the size of the finest. */
Node *pyramid_decode(Net *net, Node *const maps[SKIPS]);

/* unet_frame.c */

/* Two 3x3 convolutions, or something in their place. */
typedef Node *UnetBlock(Net *net, Node *x, int middle, int out);

Node *unet_double_convolution(Net *net, Node *x, int middle, int out);

/* Gives the four skips, through GPM in a "-gpm" variant, and after them the bottom. */
void unet_encode(Net *net, Node *image, UnetBlock *block, const int published[SKIPS + 1],
                 Node *levels[SKIPS + 1]);

/* Twice the size, by aligned bilinear interpolation. */
Node *unet_enlarge(Node *x);

/* What the variants of the comparison paper's U-Net change. */
typedef struct {
    UnetBlock *block;
    Node *(*gate)(Net *net, Node *skip, Node *below); /* optional */
} UnetParts;

Heads unet_build_bilinear(Net *net, Node *image, UnetParts parts);

#define UNET_FIELDS .input_size = 256, .size_multiple = 16, .scalable = true

/* guided.c */

typedef struct {
    int depth[SKIPS], mask[SKIPS];
} GuidedWidths;

Heads guided_heads(Net *net, Node *const features[SKIPS], GuidedWidths widths);

/* prompt.c */

#define PROMPT_SCOPE "prompt"

/* Adds the input "prompts", of prompt_draw()'s maps. Gives the logits of the polyp that is meant.
 */
Node *prompt_decode(Net *net, Node *const skips[SKIPS]);
