/* COCO counts down the columns, background first. */
#include "imaging/coco_rle.h"

#include "base/buffer.h"
#include "base/memory.h"
#include "imaging/changes.h"

enum {
    MAX_NUMBER_BITS = 35 /* any count of 32 bits, and a sign */
};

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
    Changes changes = changes_down_columns(mask, SIZE_MAX);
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

bool coco_counts_decode(const int64_t *counts, size_t count, Size size, Mask *mask, Error *error)
{
    Changes changes;
    bool ok = changes_from_lengths(counts, count, size_pixels(size), &changes, error) &&
              mask_from_column_changes(size, &changes, mask, error);
    free(changes.places);
    return ok;
}

static bool take_number(const char **text, int64_t *number)
{
    *number = 0;
    for (int shift = 0; shift < MAX_NUMBER_BITS; shift += 5) {
        int bits = **text - '0';
        if (bits < 0 || bits > 0x3f)
            return false;
        ++*text;
        *number |= (int64_t)(bits & 0x1f) << shift;
        if (!(bits & 0x20)) {
            *number -= (int64_t)(bits & 0x10) << (shift + 1);
            return true;
        }
    }
    return false;
}

bool coco_rle_decode(const char *text, Size size, Mask *mask, Error *error)
{
    int64_t *counts = NULL, number;
    size_t count = 0;
    bool ok = true;
    for (const char *next = text; ok && *next;) {
        ok = take_number(&next, &number) ||
             failure(error, ERROR_INVALID, "the counts are damaged at character %td", next - text);
        if (count > 2)
            number += counts[count - 2];
        APPEND(counts, count) = number;
    }
    ok = ok && coco_counts_decode(counts, count, size, mask, error);
    free(counts);
    return ok;
}
