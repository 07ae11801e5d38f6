/* The perceptual hash is the signs of a frame's coarsest cosine components. Weight files store it,
 * so it must never change. */
#include "training/fingerprint.h"

#include <endian.h>
#include <math.h>
#include <sodium.h>

#include "base/numbers.h"

enum {
    GRID = 16,       /* cells a side in the thumbnail */
    FREQUENCIES = 8, /* a side: one bit for each pair */
};

static void make_thumbnail(const Pixel *pixels, Size size, float cells[GRID][GRID])
{
    float sums[GRID][GRID] = {0}, counts[GRID][GRID] = {0};
    for (int y = 0; y < size.height; y++) {
        for (int x = 0; x < size.width; x++) {
            int row = y * GRID / size.height, column = x * GRID / size.width;
            sums[row][column] += pixel_channel(pixels[y * size.width + x], 1);
            counts[row][column]++;
        }
    }
    for (int row = 0; row < GRID; row++)
        for (int column = 0; column < GRID; column++)
            cells[row][column] = sums[row][column] / max_float(counts[row][column], 1);
}

static uint64_t perceptual_hash(const Pixel *pixels, Size size)
{
    float cells[GRID][GRID], waves[FREQUENCIES][GRID];
    make_thumbnail(pixels, size, cells);
    for (int k = 0; k < FREQUENCIES; k++)
        for (int i = 0; i < GRID; i++)
            waves[k][i] = cosf((float)M_PI * k * (i + 0.5f) / GRID);

    uint64_t hash = 0;
    for (int bit = 0; bit < FREQUENCIES * FREQUENCIES; bit++) {
        float sum = 0;
        for (int y = 0; y < GRID; y++)
            for (int x = 0; x < GRID; x++)
                sum += cells[y][x] * waves[bit / FREQUENCIES][y] * waves[bit % FREQUENCIES][x];
        hash |= (uint64_t)(sum > 0) << bit;
    }
    return hash;
}

Fingerprint fingerprint_take(Bytes file, const Pixel *pixels, Size size)
{
    uint64_t digest[crypto_generichash_BYTES_MIN / sizeof(uint64_t)];
    crypto_generichash((uint8_t *)digest, sizeof digest, file.data, file.size, NULL, 0);
    return (Fingerprint){le64toh(digest[0]), perceptual_hash(pixels, size)};
}
