/* Losses, written in ordinary ops so that autodiff and every back end already know them. Each gives
 * a scalar: a mean over the frames of the batch that have that kind of label. */
#pragma once

#include "inference/graph/graph.h"

/* `masks` holds the polyp's share of each pixel, at the logits' size or larger; `has_mask` is 1 or
 * 0 for each frame. */
Node *structure_loss(Node *logits, Node *masks, Node *has_mask);
Node *presence_loss(Node *logits, Node *masks, Node *has_mask);

/* `depths` is in any unit, and 0 where it is not known. */
Node *depth_loss(Node *log_depth, Node *depths);
