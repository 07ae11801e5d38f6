#include "imaging/scores.h"

#include <math.h>

#include "base/numbers.h"

static size_t shared_area(const Mask *first, const Mask *second)
{
    size_t area = 0, i = 0, j = 0;
    while (i < first->count && j < second->count) {
        Run a = first->runs[i], b = second->runs[j];
        if (a.y == b.y)
            area += max_int(0, min_int(a.end, b.end) - max_int(a.start, b.start));
        if (a.y < b.y || (a.y == b.y && a.end < b.end))
            i++;
        else
            j++;
    }
    return area;
}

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
    size_t tp = shared_area(predicted, truth);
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
