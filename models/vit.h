/* Vision transformers, and the decoder that makes dense predictions from them. Tokens are one row
 * of pixels: any special ones, and then the patches. */
#pragma once

#include "models/modules.h"

/* vit.c */

/* Rotary positions, as [1, tokens, 1, a head's size]: a channel becomes itself times the cosine,
 * plus its partner times the sine. Partners lie a quarter of a head apart. */
typedef struct {
    Node *cosines, *sines;
} Rotation;

typedef struct {
    int heads;
    float epsilon;
    float first_scale;   /* of each branch */
    bool scales_weights; /* free in inference, but it takes a second copy of them */
    Rotation rotation;   /* optional: of queries and keys, which are normalised first */
    bool outliers;       /* in what its perceptron's layers read */
} VitBlock;

/* It counts as a layer of the trunk. */
Node *vit_block(Net *net, Node *tokens, VitBlock block);

/* Puts special tokens, the same for every frame, before a grid of patches. */
Node *vit_tokens(Node *special, Node *patches);

/* The reverse. */
Node *vit_patches(Node *tokens, int grid);

/* dinov2.c */

#define DINOV2_EPSILON 1e-6f

typedef struct {
    int width, blocks, registers;
    Filter filter; /* that fits the table of positions to the grid */
    VitBlock block;
} Dinov2;

/* Gives the patches' tokens after each quarter of the blocks, normalised. */
void dinov2(Net *net, Node *image, Dinov2 size, Node *taps[SKIPS]);

/* Only pretraining reads it, but published checkpoints and counts include it. */
void dinov2_keep_mask_token(Net *net, int width);

/* dpt.c */

/* Brings a projected tap to four times, twice, once or half its grid, and to these channels. */
Node *dpt_reassemble(Net *net, Node *x, int level, int channels);

Node *dpt_residual_unit(Net *net, Node *x, Activation of_shortcut);

typedef struct {
    int channels[SKIPS], fusion_channels; /* as published */
    Activation of_shortcuts;
    bool codes_positions;
    int outputs;
} Dpt;

/* The whole neck and head. The result has the image's size. */
Node *dpt_decode(Net *net, Node *const taps[SKIPS], Dpt dpt);
