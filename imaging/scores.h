/* How well a mask matches the truth, counted over the foreground at the masks' own size. */
#pragma once

#include "base/error.h"
#include "imaging/mask.h"

/* Two empty masks agree, with Dice and IoU 1. Any other 0/0 is NaN, to be shown as null. */
typedef struct {
    size_t tp, fp, fn, tn;
    double dice, iou, sensitivity, specificity, precision;
    bool both_empty;
} Scores;

/* Masks of two sizes are ERROR_INVALID. */
bool mask_score(const Mask *predicted, const Mask *truth, Scores *scores, Error *error);

/* The same check by itself: the message names both sizes. */
bool mask_check_size(Size mask, Size image, Error *error);
