#include "imaging/enlargement.h"

#include <string.h>

#include "base/memory.h"
#include "base/numbers.h"
#include "base/vectorize.h"
#include "imaging/resize.h"

Enlargement enlargement_create(const Map *source, Size size)
{
    int rows = source->size.height;
    Enlargement enlargement = {
        .size = size,
        .stretched = map_create((Size){size.width, rows}),
        .down = filter_create(rows, 0, rows, size.height),
    };
    map_resize(source, rect_window(size_rect(source->size)), &enlargement.stretched);
    return enlargement;
}

void enlargement_free(Enlargement *enlargement)
{
    map_free(&enlargement->stretched);
    filter_free(&enlargement->down);
}

VECTOR_CLONES void enlargement_read(const Enlargement *enlargement, Run run, float *restrict values)
{
    const Filter *down = &enlargement->down;
    int count = run.end - run.start;
    for (int tap = 0; tap < down->taps; tap++) {
        const float *row = map_row(&enlargement->stretched, down->first[run.y] + tap) + run.start;
        float weight = filter_weights(down, run.y)[tap];
        for (int x = 0; x < count; x++)
            values[x] = (tap > 0 ? values[x] : 0) + weight * row[x];
    }
}

VECTOR_CLONES static void mark_above(const float *restrict values, int count, float cut,
                                     uint8_t *restrict marks)
{
    for (int x = 0; x < count; x++)
        marks[x] = values[x] > cut;
}

/* For each stretched row, from its first pixel above the cut to its last. */
static Run *find_reaches(const Map *stretched, float cut, uint8_t *marks)
{
    int width = stretched->size.width;
    Run *reaches = xcalloc(stretched->size.height, sizeof *reaches);
    for (int y = 0; y < stretched->size.height; y++) {
        mark_above(map_row(stretched, y), width, cut, marks);
        const uint8_t *first = memchr(marks, true, width), *last = memrchr(marks, true, width);
        reaches[y] = first ? (Run){y, first - marks, last + 1 - marks} : (Run){y, width, 0};
    }
    return reaches;
}

Mask enlargement_above(const Enlargement *enlargement, float cut)
{
    const Filter *down = &enlargement->down;
    Mask mask = {enlargement->size};
    float *values = xcalloc(mask.size.width, sizeof *values);
    uint8_t *marks = xmalloc(mask.size.width);
    Run *reaches = find_reaches(&enlargement->stretched, cut, marks);

    for (int y = 0; y < mask.size.height; y++) {
        /* A blend is above the cut only where one of its rows is. */
        Run reach = {y, mask.size.width, 0};
        for (int row = down->first[y]; row < down->first[y] + down->taps; row++) {
            reach.start = min_int(reach.start, reaches[row].start);
            reach.end = max_int(reach.end, reaches[row].end);
        }
        if (reach.start >= reach.end)
            continue;
        enlargement_read(enlargement, reach, values);
        mark_above(values, reach.end - reach.start, cut, marks + reach.start);
        mask_add_part_of_row(&mask, reach, marks);
    }
    free(reaches);
    free(marks);
    free(values);
    return mask;
}
