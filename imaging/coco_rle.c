/* COCO counts down the columns, whereas runs lie along the rows. A column changes between
 * background and foreground wherever a row differs from the one above it, so comparing neighbouring
 * rows finds every change without visiting a pixel. */
#include "imaging/coco_rle.h"

#include <limits.h>

#include "base/buffer.h"
#include "base/memory.h"
#include "base/numbers.h"

/* Places in column order: x * height + y. */
typedef struct {
    int64_t *places;
    size_t count;
} Changes;

/* The starts and ends of one row's runs, in order. */
typedef struct {
    const Run *runs;
    size_t next, count;
} Edges;

static Edges edges_of_row(const Mask *mask, const size_t *rows, int y)
{
    if (y < 0 || y >= mask->size.height)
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

static int compare_places(const void *a, const void *b)
{
    int64_t first = *(const int64_t *)a, second = *(const int64_t *)b;
    return (first > second) - (first < second);
}

static Changes find_changes(const Mask *mask)
{
    Changes changes = {0};
    size_t *rows = mask_index_rows(mask);
    for (int y = 0; y <= mask->size.height; y++) {
        /* Taken together, the edges of two rows pair up around the stretches where they differ. */
        Edges above = edges_of_row(mask, rows, y - 1), below = edges_of_row(mask, rows, y);
        while (min_int(peek(&above), peek(&below)) < INT_MAX) {
            int start = take_leftmost(&above, &below), end = take_leftmost(&above, &below);
            for (int x = start; x < end; x++)
                APPEND(changes.places, changes.count) = (int64_t)x * mask->size.height + y;
        }
    }
    free(rows);
    if (changes.count > 0)
        qsort(changes.places, changes.count, sizeof *changes.places, compare_places);
    return changes;
}

/* Five bits to a character, lowest first and signed; the sixth says that more follow. */
static void append_number(Buffer *text, int64_t number)
{
    bool more;
    do {
        int bits = (int)(number & 0x1f);
        number >>= 5;
        more = number != (bits & 0x10 ? -1 : 0);
        buffer_append(text, &(char){(char)('0' + (bits | more << 5))}, 1);
    } while (more);
}

typedef struct {
    Buffer text;
    size_t count;
    int64_t place, last_two[2];
} Writer;

/* From the fourth on, a length is written as its difference from the last one of its kind. */
static void write_length_up_to(Writer *writer, int64_t place)
{
    int64_t length = place - writer->place, *last = &writer->last_two[writer->count % 2];
    append_number(&writer->text, writer->count > 2 ? length - *last : length);
    *last = length;
    writer->place = place;
    writer->count++;
}

char *coco_rle_encode(const Mask *mask)
{
    Changes changes = find_changes(mask);
    int64_t end = (int64_t)size_pixels(mask->size);
    Writer writer = {0};
    for (size_t i = 0; i < changes.count && changes.places[i] < end; i++) {
        if (i + 1 < changes.count && changes.places[i + 1] == changes.places[i])
            i++; /* foreground goes on from the foot of one column to the head of the next */
        else
            write_length_up_to(&writer, changes.places[i]);
    }
    write_length_up_to(&writer, end);
    free(changes.places);
    buffer_append(&writer.text, "", 1);
    return (char *)writer.text.data;
}
