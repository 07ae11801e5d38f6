#include "imaging/cvat_rle.h"

#include <stdlib.h>

#include "imaging/changes.h"

bool cvat_rle_decode(const int64_t *lengths, size_t count, Rect box, Size size, Mask *mask,
                     Error *error)
{
    Changes changes;
    bool ok = changes_from_lengths(lengths, count, size_pixels(rect_size(box)), &changes, error);
    if (ok)
        *mask = mask_from_row_changes(size, box, &changes);
    free(changes.places);
    return ok;
}
