/* A zlib stream written straight from runs of the bytes 0 and 255, in time that depends on the
 * number of runs and hardly on their length. */
#pragma once

#include "base/buffer.h"

typedef struct {
    Buffer *out;
    uint64_t bits; /* not yet written, lowest first */
    int bit_count;
    uint64_t sum, sum_of_sums; /* the halves of the Adler-32 checksum */
} RunDeflater;

RunDeflater run_deflate_begin(Buffer *out);
void run_deflate_add(RunDeflater *deflater, uint8_t value, size_t length);
void run_deflate_end(RunDeflater *deflater);
