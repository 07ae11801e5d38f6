/* A run is one literal, then copies from one byte back (RFC 1951). The stream is a single block,
 * whose Huffman code is always the same:
 *
 *     0                 the longest copy, 258 bytes
 *     1 and five bits   the literals 0, 1 and 255, the end of the block, and the 28 shorter copies
 *
 * The literal 1 is there only to make the code complete. The distance takes one more bit, so plain
 * background shrinks about a thousand times, which is as far as deflate goes. */
#include "imaging/run_deflate.h"

#include <assert.h>

#include "base/numbers.h"
#include "imaging/png_chunk.h"

enum {
    END_OF_BLOCK = 256,
    SHORTEST_COPY_SYMBOL = 257,
    LONGEST_COPY_SYMBOL = 285,
    SYMBOL_COUNT = 286,
    DISTANCE_COUNT = 2,
    SHORTEST_COPY = 3,
    LONGEST_COPY = 258,
    LONG_CODE_BITS = 6,
    ADLER_MODULUS = 65521,
};

static void put_bits(RunDeflater *deflater, uint32_t bits, int count)
{
    deflater->bits |= (uint64_t)bits << deflater->bit_count;
    deflater->bit_count += count;
    if (deflater->bit_count < 32)
        return;
    uint8_t *bytes = buffer_reserve(deflater->out, 4);
    for (int i = 0; i < 4; i++)
        bytes[i] = (uint8_t)(deflater->bits >> 8 * i);
    deflater->out->size += 4;
    deflater->bits >>= 32;
    deflater->bit_count -= 32;
}

/* Huffman codes, unlike numbers, go highest bit first. */
static void put_code(RunDeflater *deflater, uint32_t code, int count)
{
    uint32_t reversed = 0;
    for (int i = 0; i < count; i++)
        reversed |= (code >> i & 1) << (count - 1 - i);
    put_bits(deflater, reversed, count);
}

static bool has_long_code(int symbol)
{
    return symbol <= 1 || (symbol >= UINT8_MAX && symbol < LONGEST_COPY_SYMBOL);
}

static void put_symbol(RunDeflater *deflater, int symbol)
{
    assert(has_long_code(symbol));
    int rank = symbol <= 1 ? symbol : 2 + symbol - UINT8_MAX;
    put_code(deflater, 1 << (LONG_CODE_BITS - 1) | rank, LONG_CODE_BITS);
}

/* The code's lengths (0, 1 or 6) are themselves written in a code: 0, 10 and 11. */
static void put_code_lengths(RunDeflater *deflater)
{
    static const int stored_order[] = {16, 17, 18, 0,  8, 7,  9, 6,  10,
                                       5,  11, 4,  12, 3, 13, 2, 14, 1};
    const int stored_count = sizeof stored_order / sizeof *stored_order;
    put_bits(deflater, SYMBOL_COUNT - 257, 5);
    put_bits(deflater, DISTANCE_COUNT - 1, 5);
    put_bits(deflater, stored_count - 4, 4);
    for (int i = 0; i < stored_count; i++) {
        int length = stored_order[i];
        put_bits(deflater, length == 0 ? 1 : length == 1 || length == LONG_CODE_BITS ? 2 : 0, 3);
    }
    for (int symbol = 0; symbol < SYMBOL_COUNT + DISTANCE_COUNT; symbol++) {
        if (symbol >= LONGEST_COPY_SYMBOL)
            put_code(deflater, 2, 2);
        else if (has_long_code(symbol))
            put_code(deflater, 3, 2);
        else
            put_code(deflater, 0, 1);
    }
}

RunDeflater run_deflate_begin(Buffer *out)
{
    static const uint8_t zlib_header[] = {0x78, 0x01};
    buffer_append(out, zlib_header, sizeof zlib_header);
    RunDeflater deflater = {.out = out, .sum = 1};
    put_bits(&deflater, 1, 1); /* the last block */
    put_bits(&deflater, 2, 2); /* with a code of its own */
    put_code_lengths(&deflater);
    return deflater;
}

/* Past the first eight, each four symbols take one more extra bit and cover twice the lengths. */
static void put_short_copy(RunDeflater *deflater, int length)
{
    unsigned excess = length - SHORTEST_COPY;
    int extra_bits = excess < 8 ? 0 : 31 - __builtin_clz(excess) - 2;
    put_symbol(deflater, SHORTEST_COPY_SYMBOL + 4 * extra_bits + (excess >> extra_bits));
    put_bits(deflater, excess & ((1u << extra_bits) - 1), extra_bits);
    put_bits(deflater, 0, 1); /* the distance */
}

static void put_longest_copies(RunDeflater *deflater, size_t count)
{
    while (count > 0) {
        size_t now = min_size(count, 16);
        put_bits(deflater, 0, 2 * (int)now);
        count -= now;
    }
}

static void add_to_checksum(RunDeflater *deflater, uint8_t value, uint64_t length)
{
    uint64_t triangle = value ? length * (length + 1) / 2 % ADLER_MODULUS : 0;
    deflater->sum_of_sums += deflater->sum * length + value * triangle;
    deflater->sum_of_sums %= ADLER_MODULUS;
    deflater->sum = (deflater->sum + value * length) % ADLER_MODULUS;
}

void run_deflate_add(RunDeflater *deflater, uint8_t value, size_t length)
{
    if (length == 0)
        return;
    add_to_checksum(deflater, value, length);
    put_symbol(deflater, value);
    put_longest_copies(deflater, (length - 1) / LONGEST_COPY);

    int rest = (int)((length - 1) % LONGEST_COPY);
    if (rest >= SHORTEST_COPY) {
        put_short_copy(deflater, rest);
        return;
    }
    for (int i = 0; i < rest; i++)
        put_symbol(deflater, value);
}

void run_deflate_end(RunDeflater *deflater)
{
    put_symbol(deflater, END_OF_BLOCK);
    for (int shift = 0; shift < deflater->bit_count; shift += 8)
        buffer_append(deflater->out, &(uint8_t){deflater->bits >> shift}, 1);
    append_big_endian(deflater->out, deflater->sum_of_sums << 16 | deflater->sum);
}
