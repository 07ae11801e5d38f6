/* A binary mask, held as the runs of its foreground.
 *
 * A polyp in a two-megapixel frame is a few hundred runs, so regions, outlines, scores and files
 * all cost time in proportion to its height, and not to the frame's area. */
#pragma once

#include <stdint.h>

#include "imaging/geometry.h"

/* Pixels start to end - 1 of row y. */
typedef struct {
    int y, start, end;
} Run;

/* In reading order. */
static inline bool run_comes_before(Run a, Run b)
{
    return a.y < b.y || (a.y == b.y && a.start < b.start);
}

static inline Run run_moved(Run run, int right, int down)
{
    return (Run){run.y + down, run.start + right, run.end + right};
}

/* Runs are in reading order, and those of one row neither overlap nor touch. `(Mask){size}` is an
 * empty mask. Masks that are returned belong to the caller. */
typedef struct {
    Size size;
    Run *runs;
    size_t count;
} Mask;

/* Adds a run that starts no earlier, in reading order, than the last one. It is joined to that one
 * if they meet, and ignored if it is empty. */
void mask_add_run(Mask *mask, int y, int start, int end);

/* Adds the bytes of the next row that are not zero. */
void mask_add_row(Mask *mask, int y, const uint8_t *row);
void mask_add_part_of_row(Mask *mask, Run part, const uint8_t *row);

Mask mask_copy(const Mask *mask);

/* Leaves an empty mask of the same size. */
void mask_free(Mask *mask);

/* Of two masks of one size. */
Mask mask_intersection(const Mask *a, const Mask *b);
Mask mask_difference(const Mask *mask, const Mask *removed);

/* Of any number of masks of that size. */
Mask mask_union(Size size, const Mask *parts, size_t count);

size_t mask_area(const Mask *mask);
Rect mask_box(const Mask *mask); /* all zeros for an empty mask */

/* An index of the rows, to be freed: those of row y are runs index[y] to index[y + 1] - 1. */
size_t *mask_index_rows(const Mask *mask);
