#include "imaging/scores.h"

#include <math.h>

static double ratio(size_t part, size_t whole)
{
    return whole ? (double)part / (double)whole : NAN;
}

bool mask_check_size(Size mask, Size image, Error *error)
{
    if (size_equal(mask, image))
        return true;
    bool turned = size_equal(mask, (Size){image.height, image.width});
    return failure(error, ERROR_INVALID, "the mask is %dx%d but the image is %dx%d%s", mask.width,
                   mask.height, image.width, image.height,
                   turned ? " (sizes are compared after EXIF orientation)" : "");
}

bool mask_score(const Mask *predicted, const Mask *truth, Scores *scores, Error *error)
{
    if (!mask_check_size(truth->size, predicted->size, error))
        return false;
    Mask shared = mask_intersection(predicted, truth);
    size_t tp = mask_area(&shared);
    mask_free(&shared);
    size_t fp = mask_area(predicted) - tp;
    size_t fn = mask_area(truth) - tp;
    size_t tn = size_pixels(truth->size) - tp - fp - fn;
    bool both_empty = tp + fp + fn == 0;
    *scores = (Scores){
        .tp = tp,
        .fp = fp,
        .fn = fn,
        .tn = tn,
        .dice = both_empty ? 1 : ratio(2 * tp, 2 * tp + fp + fn),
        .iou = both_empty ? 1 : ratio(tp, tp + fp + fn),
        .sensitivity = ratio(tp, tp + fn),
        .specificity = ratio(tn, tn + fp),
        .precision = ratio(tp, tp + fp),
        .both_empty = both_empty,
    };
    return true;
}
