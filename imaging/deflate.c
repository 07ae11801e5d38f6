/* The stream is a single block with a Huffman code of its own (RFC 1951). A run is one literal and
 * then copies from one byte back, and that distance is always the one bit 0. */
#include "imaging/deflate.h"

#include <endian.h>
#include <libdeflate.h>
#include <string.h>

#include "imaging/png_chunk.h"

enum {
    END_OF_BLOCK = 256,
    SHORTEST_COPY_SYMBOL = 257,
    LONGEST_COPY_SYMBOL = 285,
    SHORTEST_COPY = 3,
    LONGEST_COPY = 258,
    ADLER_MODULUS = 65521,

    BLOCK = 16, /* bytes are searched for runs of zeros in blocks of this size */
    LITERALS_AT_ONCE = 4,
    SEEN_WEIGHT = 16,
};

typedef struct {
    int symbol;
    uint32_t extra;
    int extra_bits;
} Copy;

/* Past the first eight, each four symbols take one more extra bit and cover twice the lengths. */
static Copy short_copy(size_t length)
{
    uint32_t excess = length - SHORTEST_COPY;
    int extra_bits = excess < 8 ? 0 : 31 - __builtin_clz(excess) - 2;
    return (Copy){SHORTEST_COPY_SYMBOL + 4 * extra_bits + (excess >> extra_bits),
                  excess & ((1u << extra_bits) - 1), extra_bits};
}

/* Takes the leading blocks that are all zeros, or else those that are not, with any short tail. */
static Bytes take_stretch(Bytes *rest, bool zeros)
{
    static const uint8_t zero_block[BLOCK];
    size_t size = 0;
    while (size + BLOCK <= rest->size &&
           (memcmp(rest->data + size, zero_block, BLOCK) == 0) == zeros)
        size += BLOCK;
    if (!zeros && size + BLOCK > rest->size)
        size = rest->size;
    Bytes stretch = {rest->data, size};
    *rest = (Bytes){rest->data + size, rest->size - size};
    return stretch;
}

void census_add_run(Census *census, uint8_t value, size_t length)
{
    if (length == 0)
        return;
    size_t rest = (length - 1) % LONGEST_COPY;
    census->counts[value]++;
    census->counts[LONGEST_COPY_SYMBOL] += (length - 1) / LONGEST_COPY;
    if (rest >= SHORTEST_COPY)
        census->counts[short_copy(rest).symbol]++;
}

void census_add_bytes(Census *census, Bytes bytes)
{
    while (bytes.size > 0) {
        census_add_run(census, 0, take_stretch(&bytes, true).size);
        Bytes literals = take_stretch(&bytes, false);
        for (size_t i = 0; i < literals.size; i++)
            census->counts[literals.data[i]]++;
    }
}

/* Writes a whole word, and returns how many of its bytes are finished. */
static inline size_t flush(uint64_t *bits, int *count, uint8_t *to)
{
    uint64_t stored = htole64(*bits);
    memcpy(to, &stored, sizeof stored);
    int finished = *count >> 3;
    *bits >>= 8 * finished;
    *count &= 7;
    return finished;
}

static void put_bits(Deflater *deflater, uint32_t bits, int count)
{
    deflater->bits |= (uint64_t)bits << deflater->bit_count;
    deflater->bit_count += count;
    uint8_t *room = buffer_reserve(deflater->out, sizeof deflater->bits);
    deflater->out->size += flush(&deflater->bits, &deflater->bit_count, room);
}

static void put_symbol(Deflater *deflater, int symbol)
{
    put_bits(deflater, deflater->code[symbol].bits, deflater->code[symbol].length);
}

/* The lengths are themselves written in a code. Here that is four bits for each of 0 to 15, and
 * nothing for the three symbols that would repeat a length. */
static void put_code_lengths(Deflater *deflater)
{
    const int distances = 2, repeaters = 3, length_symbols = 19, length_bits = 4;
    put_bits(deflater, HUFFMAN_SYMBOLS - SHORTEST_COPY_SYMBOL, 5);
    put_bits(deflater, distances - 1, 5);
    put_bits(deflater, length_symbols - 4, 4);
    for (int i = 0; i < length_symbols; i++)
        put_bits(deflater, i < repeaters ? 0 : length_bits, 3);
    for (int symbol = 0; symbol < HUFFMAN_SYMBOLS + distances; symbol++) {
        int length = symbol < HUFFMAN_SYMBOLS ? deflater->code[symbol].length : 1;
        put_bits(deflater, reverse_bits(length, length_bits), length_bits);
    }
}

void deflate_begin(Deflater *deflater, const Census *census, Buffer *out)
{
    *deflater = (Deflater){.out = out, .checksum = 1};
    uint64_t weights[HUFFMAN_SYMBOLS]; /* what the census missed is rare, but needs a code */
    for (int symbol = 0; symbol < HUFFMAN_SYMBOLS; symbol++)
        weights[symbol] = 1 + (uint64_t)SEEN_WEIGHT * census->counts[symbol];
    huffman_build(weights, deflater->code);

    static const uint8_t zlib_header[] = {0x78, 0x01};
    buffer_append(out, zlib_header, sizeof zlib_header);
    put_bits(deflater, 1, 1); /* the last block */
    put_bits(deflater, 2, 2); /* with a code of its own */
    put_code_lengths(deflater);
}

static uint32_t checksum_after_run(uint32_t checksum, uint8_t value, uint64_t length)
{
    uint64_t sum = checksum & UINT16_MAX, sum_of_sums = checksum >> 16;
    uint64_t triangle = value ? length * (length + 1) / 2 % ADLER_MODULUS : 0;
    sum_of_sums = (sum_of_sums + sum * length + value * triangle) % ADLER_MODULUS;
    return sum_of_sums << 16 | (sum + value * length) % ADLER_MODULUS;
}

static void put_copy(Deflater *deflater, Copy copy)
{
    Codeword word = deflater->code[copy.symbol];
    put_bits(deflater, word.bits | copy.extra << word.length, word.length + copy.extra_bits + 1);
}

void deflate_run(Deflater *deflater, uint8_t value, size_t length)
{
    if (length == 0)
        return;
    deflater->checksum = checksum_after_run(deflater->checksum, value, length);
    put_symbol(deflater, value);
    size_t rest = length - 1;
    for (; rest >= LONGEST_COPY; rest -= LONGEST_COPY)
        put_copy(deflater, (Copy){LONGEST_COPY_SYMBOL});
    if (rest >= SHORTEST_COPY) {
        put_copy(deflater, short_copy(rest));
        return;
    }
    for (; rest > 0; rest--)
        put_symbol(deflater, value);
}

static void put_literals(Deflater *deflater, Bytes literals)
{
    uint64_t bits = deflater->bits;
    int count = deflater->bit_count;
    uint8_t *room = buffer_reserve(deflater->out, 2 * literals.size + sizeof bits);
    size_t i = 0, written = 0;
    for (; i + LITERALS_AT_ONCE <= literals.size; i += LITERALS_AT_ONCE) {
        for (int j = 0; j < LITERALS_AT_ONCE; j++) {
            Codeword word = deflater->code[literals.data[i + j]];
            bits |= (uint64_t)word.bits << count;
            count += word.length;
        }
        written += flush(&bits, &count, room + written);
    }
    deflater->out->size += written;
    deflater->bits = bits;
    deflater->bit_count = count;
    for (; i < literals.size; i++)
        put_symbol(deflater, literals.data[i]);
    deflater->checksum = libdeflate_adler32(deflater->checksum, literals.data, literals.size);
}

void deflate_bytes(Deflater *deflater, Bytes bytes)
{
    while (bytes.size > 0) {
        deflate_run(deflater, 0, take_stretch(&bytes, true).size);
        put_literals(deflater, take_stretch(&bytes, false));
    }
}

void deflate_end(Deflater *deflater)
{
    put_symbol(deflater, END_OF_BLOCK);
    put_bits(deflater, 0, -deflater->bit_count & 7);
    append_big_endian(deflater->out, deflater->checksum);
}
