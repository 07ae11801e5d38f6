/* From logits to polyps. */
#pragma once

#include "imaging/enlargement.h"
#include "pipeline/result.h"

/* `logits` covers the result's field of view. Sets the result's mask and polyps. */
void polyps_find(const Enlargement *logits, float threshold, size_t min_area, Segmentation *result);

/* The same, from pixels of the view that are already chosen. */
void polyps_from_mask(const Mask *found, const Enlargement *logits, size_t min_area,
                      Segmentation *result);
