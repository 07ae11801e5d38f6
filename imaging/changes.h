/* What every run-length format says in its own way: the places at which a walk over the pixels goes
 * from background to foreground, or back. */
#pragma once

#include "base/error.h"
#include "imaging/mask.h"

/* In order, and counted in pixels from the walk's start. A zeroed Changes is empty and ready. */
typedef struct {
    int64_t *places;
    size_t count;
} Changes;

enum {
    MAX_CHANGES = 1 << 22 /* of one shape, which a few bytes can describe; a polyp has thousands */
};

void changes_sort(Changes *changes);

/* Of a walk down each column in turn. Where foreground goes on from the foot of one to the head of
 * the next, the place is there twice. Gives up, somewhere past `most` of them. */
Changes changes_down_columns(const Mask *mask, size_t most);

/* From the lengths of runs that alternate, background first. They must add up to `pixels`. The
 * caller frees the places whatever the outcome. */
bool changes_from_lengths(const int64_t *lengths, size_t count, size_t pixels, Changes *changes,
                          Error *error);

/* From a walk along the rows of `box`, which may reach past the mask. */
Mask mask_from_row_changes(Size size, Rect box, const Changes *changes);

/* On failure there is nothing to free. */
bool mask_from_column_changes(Size size, const Changes *changes, Mask *mask, Error *error);
