/* Losses, written in ordinary ops so that autodiff and every back end already know them. Each gives
 * a scalar: a mean over the frames of the batch that have that kind of label. */
#pragma once

typedef struct Node Node;

typedef enum {
    LOSS_STRUCTURE,
    LOSS_BCE,
    LOSS_DICE,
    LOSS_FOCAL,
    LOSS_TVERSKY,
    LOSS_BOUNDARY,
    LOSS_TERMS,
} LossTerm;

extern const char *const loss_names[LOSS_TERMS + 1]; /* ends in NULL */

/* A weighted sum. Zeroed, it is the structure loss. */
typedef struct {
    double weights[LOSS_TERMS];
    double iou_smoothing; /* of the structure loss, in pixels; at least 1 is used */
} MaskLoss;

/* `masks` holds the polyp's share of each pixel, at the logits' size or larger; `has_mask` is 1 or
 * 0 for each frame. */
Node *mask_loss(const MaskLoss *loss, Node *logits, Node *masks, Node *has_mask);
Node *presence_loss(Node *logits, Node *masks, Node *has_mask);

/* `depths` is in any unit, and 0 where it is not known. */
Node *depth_loss(Node *log_depth, Node *depths);
