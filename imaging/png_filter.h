/* PNG's filters store each byte as its difference from a guess. This is the arithmetic that the
 * encoder and the decoder share, on eight bytes at a time. */
#pragma once

#include <stdint.h>
#include <string.h>

enum {
    OCTET = 8
};

typedef int16_t Octet __attribute__((vector_size(OCTET * sizeof(int16_t))));
typedef uint8_t OctetBytes __attribute__((vector_size(OCTET)));

#define INLINE static inline __attribute__((always_inline))

INLINE Octet octet_load(const uint8_t *from)
{
    OctetBytes bytes;
    memcpy(&bytes, from, sizeof bytes);
    return __builtin_convertvector(bytes, Octet);
}

INLINE void octet_store(uint8_t *to, Octet octet, size_t count)
{
    OctetBytes bytes = __builtin_convertvector(octet, OctetBytes);
    memcpy(to, &bytes, count);
}

INLINE Octet octet_choose(Octet condition, Octet yes, Octet no)
{
    return (condition & yes) | (~condition & no);
}

/* Of the three neighbours, the one nearest to left + above - corner. That is the lower or the
 * higher of the first two unless the corner lies in the middle third between them. */
INLINE Octet paeth(Octet left, Octet above, Octet corner)
{
    Octet rising = left < above;
    Octet low = octet_choose(rising, left, above), high = octet_choose(rising, above, left);
    Octet balance = corner * 3 - above - left;
    return octet_choose(balance > low, octet_choose(high > balance, corner, low), high);
}
