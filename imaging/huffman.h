/* Prefix codes as deflate has them: canonical, so that the lengths alone define them. */
#pragma once

#include <stdint.h>

enum {
    HUFFMAN_SYMBOLS = 286, /* deflate's literals, its end of a block, and its lengths of a copy */
    HUFFMAN_LONGEST = 14,  /* so that four codes and an unfinished byte fit in 64 bits */
};

typedef struct {
    uint16_t bits; /* in the order of writing: the first is the lowest */
    uint16_t length;
} Codeword;

/* Every symbol gets a code, and the heavier ones the shorter. No weight is 0. */
void huffman_build(const uint64_t weights[HUFFMAN_SYMBOLS], Codeword code[HUFFMAN_SYMBOLS]);

static inline uint32_t reverse_bits(uint32_t bits, int count)
{
    uint32_t reversed = 0;
    for (int i = 0; i < count; i++)
        reversed = reversed << 1 | (bits >> i & 1);
    return reversed;
}
