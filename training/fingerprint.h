/* What is remembered of a frame, to know it again: neither its name nor its pixels. */
#pragma once

#include "base/buffer.h"
#include "imaging/geometry.h"
#include "training/pixel.h"

typedef struct {
    uint64_t file; /* a hash of the picture's bytes */
    uint64_t look; /* a perceptual hash of its field of view */
} Fingerprint;

/* `pixels` are the field of view, squeezed to any size. */
Fingerprint fingerprint_take(Bytes file, const Pixel *pixels, Size size);

/* In bits, of 64. A frame that was saved again or resized stays within two or three. */
static inline int fingerprint_distance(Fingerprint a, Fingerprint b)
{
    return __builtin_popcountll(a.look ^ b.look);
}
