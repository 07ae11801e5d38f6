/* Runs lie along the rows. A column changes between background and foreground wherever a row
 * differs from the one above it, so comparing neighbouring rows finds every change without visiting
 * a pixel. */
#include "imaging/changes.h"

#include <limits.h>

#include "base/memory.h"
#include "base/numbers.h"

static int compare_places(const void *a, const void *b)
{
    int64_t first = *(const int64_t *)a, second = *(const int64_t *)b;
    return (first > second) - (first < second);
}

void changes_sort(Changes *changes)
{
    if (changes->count > 0)
        qsort(changes->places, changes->count, sizeof *changes->places, compare_places);
}

/* The starts and ends of one row's runs, in order. */
typedef struct {
    const Run *runs;
    size_t next, count;
} Edges;

static Edges edges_of_row(const Mask *mask, const size_t *rows, int y)
{
    if (y < 0 || y >= mask->size.height || mask->count == 0)
        return (Edges){mask->runs};
    return (Edges){mask->runs, 2 * rows[y], 2 * rows[y + 1]};
}

static int peek(const Edges *edges)
{
    if (edges->next == edges->count)
        return INT_MAX;
    Run run = edges->runs[edges->next / 2];
    return edges->next % 2 ? run.end : run.start;
}

static int take_leftmost(Edges *a, Edges *b)
{
    Edges *from = peek(a) <= peek(b) ? a : b;
    int x = peek(from);
    from->next++;
    return x;
}

Changes changes_down_columns(const Mask *mask, size_t most)
{
    Changes changes = {0};
    size_t *rows = mask_index_rows(mask);
    for (int y = 0; y <= mask->size.height && changes.count <= most; y++) {
        /* Taken together, the edges of two rows pair up around the stretches where they differ. */
        Edges above = edges_of_row(mask, rows, y - 1), below = edges_of_row(mask, rows, y);
        while (min_int(peek(&above), peek(&below)) < INT_MAX) {
            int start = take_leftmost(&above, &below), end = take_leftmost(&above, &below);
            for (int x = start; x < end; x++)
                APPEND(changes.places, changes.count) = (int64_t)x * mask->size.height + y;
        }
    }
    free(rows);
    changes_sort(&changes);
    return changes;
}

bool changes_from_lengths(const int64_t *lengths, size_t count, size_t pixels, Changes *changes,
                          Error *error)
{
    *changes = (Changes){0};
    size_t place = 0;
    for (size_t i = 0; i < count; i++) {
        if (lengths[i] < 0)
            return failure(error, ERROR_INVALID, "a run has a negative length");
        if ((size_t)lengths[i] > pixels - place)
            return failure(error, ERROR_INVALID, "the runs cover more than %zu pixels", pixels);
        place += (size_t)lengths[i];
        APPEND(changes->places, changes->count) = (int64_t)place;
    }
    return place == pixels ||
           failure(error, ERROR_INVALID, "the runs cover %zu pixels, not %zu", place, pixels);
}

static void add_stretch(Mask *mask, Rect box, int64_t from, int64_t to)
{
    while (from < to) {
        int y = box.y + (int)(from / box.width), start = (int)(from % box.width);
        int length = (int)min_size(to - from, box.width - start);
        if (y >= 0 && y < mask->size.height) {
            mask_add_run(mask, y, max_int(box.x + start, 0),
                         min_int(box.x + start + length, mask->size.width));
        }
        from += length;
    }
}

Mask mask_from_row_changes(Size size, Rect box, const Changes *changes)
{
    Mask mask = {size};
    for (size_t i = 0; i + 1 < changes->count; i += 2)
        add_stretch(&mask, box, changes->places[i], changes->places[i + 1]);
    return mask;
}

/* The columns are the rows of the transposed mask, whose columns in turn are the rows we want. */
bool mask_from_column_changes(Size size, const Changes *changes, Mask *mask, Error *error)
{
    Size turned = {size.height, size.width};
    Mask transposed = mask_from_row_changes(turned, size_rect(turned), changes);
    Changes along_rows = changes_down_columns(&transposed, MAX_CHANGES);
    bool ok = along_rows.count <= MAX_CHANGES;
    if (ok)
        *mask = mask_from_row_changes(size, size_rect(size), &along_rows);
    free(along_rows.places);
    mask_free(&transposed);
    return ok ||
           failure(error, ERROR_TOO_LARGE, "the shape has more than %d runs", MAX_CHANGES / 2);
}
