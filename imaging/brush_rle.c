/* One stream of bits, highest first:
 *
 *     header    32: values in all   5: bits in a value, less 1   4 x 4: bits in a count, less 1
 *     packet    1: repeat?   2: which size of count   the count, less 1   one value, or that many
 */
#include "imaging/brush_rle.h"

#include "base/memory.h"
#include "imaging/changes.h"
#include "imaging/raster.h"

enum {
    COUNT_SIZES = 4
};

typedef struct {
    Bytes bytes;
    size_t position; /* past the end once too much has been taken */
} Bits;

static bool bits_ran_out(const Bits *bits)
{
    return bits->position > 8 * bits->bytes.size;
}

static uint32_t take_bits(Bits *bits, int count)
{
    size_t first = bits->position, last = first + count - 1;
    bits->position += count;
    if (bits_ran_out(bits))
        return 0;
    uint64_t window = 0;
    for (size_t i = first / 8; i <= last / 8; i++)
        window = window << 8 | bits->bytes.data[i];
    return (uint32_t)(window >> (7 - last % 8) & ((UINT64_C(1) << count) - 1));
}

/* The canvas's alpha, as stretches of one level. */
typedef struct {
    struct {
        uint32_t end, level;
    } * stretches;
    size_t count;
    uint32_t highest;
} Alpha;

/* A pixel's alpha is the last of its values, so the values before `end` settle end / 4 pixels. */
static void note_values(Alpha *alpha, size_t start, size_t end, uint32_t level)
{
    if (start / RGBA == end / RGBA)
        return;
    if (alpha->count == 0 || alpha->stretches[alpha->count - 1].level != level)
        APPEND(alpha->stretches, alpha->count).level = level;
    alpha->stretches[alpha->count - 1].end = (uint32_t)(end / RGBA);
    if (level > alpha->highest)
        alpha->highest = level;
}

static bool read_alpha(Bits *bits, Size size, Alpha *alpha, Error *error)
{
    size_t total = take_bits(bits, 32);
    int value_bits = (int)take_bits(bits, 5) + 1, count_bits[COUNT_SIZES];
    for (int i = 0; i < COUNT_SIZES; i++)
        count_bits[i] = (int)take_bits(bits, 4) + 1;
    if (total != RGBA * size_pixels(size)) {
        return failure(error, ERROR_INVALID,
                       "the brush region has %zu values, and a frame of %dx%d needs %zu", total,
                       size.width, size.height, RGBA * size_pixels(size));
    }
    for (size_t done = 0; done < total && !bits_ran_out(bits);) {
        bool repeats = take_bits(bits, 1);
        size_t end = done + take_bits(bits, count_bits[take_bits(bits, 2)]) + 1;
        if (end > total)
            return failure(error, ERROR_INVALID, "the brush region runs past the frame's end");
        for (size_t step = repeats ? end - done : 1; done < end; done += step)
            note_values(alpha, done, done + step, take_bits(bits, value_bits));
    }
    return !bits_ran_out(bits) || failure(error, ERROR_INVALID, "the brush region is cut short");
}

static Mask cut_at_half(const Alpha *alpha, Size size)
{
    Changes changes = {0};
    for (size_t i = 0; i < alpha->count; i++) {
        if (alpha->stretches[i].level > alpha->highest / 2) {
            APPEND(changes.places, changes.count) = i ? alpha->stretches[i - 1].end : 0;
            APPEND(changes.places, changes.count) = alpha->stretches[i].end;
        }
    }
    Mask mask = mask_from_row_changes(size, size_rect(size), &changes);
    free(changes.places);
    return mask;
}

bool brush_rle_decode(Bytes rle, Size size, Mask *mask, Error *error)
{
    Alpha alpha = {0};
    bool ok = read_alpha(&(Bits){rle}, size, &alpha, error);
    if (ok)
        *mask = cut_at_half(&alpha, size);
    free(alpha.stretches);
    return ok;
}
