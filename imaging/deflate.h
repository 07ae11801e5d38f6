/* A zlib stream that looks for no repetition but runs of one byte.
 *
 * Masks are nothing but runs, and cost time by their number. Pictures and maps are made anew for
 * each request, where speed counts for more than size: a library's fastest search for matches takes
 * three to seven times as long, and at best halves the file. */
#pragma once

#include "base/buffer.h"
#include "imaging/huffman.h"

/* How often each symbol is expected. It affects only the size of the stream. Start from zeros. */
typedef struct {
    uint32_t counts[HUFFMAN_SYMBOLS];
} Census;

void census_add_run(Census *census, uint8_t value, size_t length);
void census_add_bytes(Census *census, Bytes bytes);

typedef struct {
    Buffer *out;
    Codeword code[HUFFMAN_SYMBOLS];
    uint64_t bits; /* not yet written, lowest first */
    int bit_count;
    uint32_t checksum; /* Adler-32 */
} Deflater;

void deflate_begin(Deflater *deflater, const Census *census, Buffer *out);
void deflate_run(Deflater *deflater, uint8_t value, size_t length);
void deflate_bytes(Deflater *deflater, Bytes bytes);
void deflate_end(Deflater *deflater);
