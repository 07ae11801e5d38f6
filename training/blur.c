/* Every blur here is a weighted sum of copies of the image, shifted along one line. */
#include "training/blur.h"

#include <string.h>

#include "base/numbers.h"
#include "base/vectorize.h"

enum {
    MAX_REACH = 8, /* copies on each side of the middle one */
    WHOLE = 256,   /* what the weights add up to */
};

typedef struct {
    int reach;
    float step_x, step_y;         /* from one copy to the next */
    float weights[MAX_REACH + 1]; /* from the middle outwards, in any unit */
} Kernel;

/* Repeats the row's ends where the shift runs past them. */
VECTOR_CLONES
static void add_shifted_row(uint16_t *sums, const Pixel *row, int size, int shift, uint16_t weight)
{
    Pixel shifted[size];
    int first = clamp_int(-shift, 0, size), end = clamp_int(size - shift, 0, size);
    for (int x = 0; x < first; x++)
        shifted[x] = row[0];
    memcpy(shifted + first, row + first + shift, (end - first) * sizeof *row);
    for (int x = end; x < size; x++)
        shifted[x] = row[size - 1];

    const uint8_t *bytes = (const uint8_t *)shifted;
    for (size_t i = 0; i < sizeof shifted; i++)
        // NOLINTNEXTLINE(clang-analyzer-core.UndefinedBinaryOperatorResult): all were set above
        sums[i] += bytes[i] * weight;
}

static void round_weights(const Kernel *kernel, int weights[MAX_REACH + 1])
{
    float total = kernel->weights[0];
    for (int i = 1; i <= kernel->reach; i++)
        total += 2 * kernel->weights[i];
    weights[0] = WHOLE;
    for (int i = 1; i <= kernel->reach; i++) {
        weights[i] = (int)(kernel->weights[i] / total * WHOLE);
        weights[0] -= 2 * weights[i];
    }
}

static void convolve(const Kernel *kernel, const Pixel *from, Pixel *to, int size)
{
    int weights[MAX_REACH + 1];
    round_weights(kernel, weights);

    size_t row_bytes = size * sizeof(Pixel);
    uint16_t sums[row_bytes];
    for (int y = 0; y < size; y++) {
        memset(sums, 0, sizeof sums);
        for (int i = -kernel->reach; i <= kernel->reach; i++) {
            int row = clamp_int(y + (int)lroundf(i * kernel->step_y), 0, size - 1);
            add_shifted_row(sums, from + (size_t)row * size, size, (int)lroundf(i * kernel->step_x),
                            weights[i < 0 ? -i : i]);
        }
        uint8_t *bytes = (uint8_t *)(to + (size_t)y * size);
        for (size_t i = 0; i < row_bytes; i++)
            bytes[i] = (sums[i] + WHOLE / 2) / WHOLE;
    }
}

void blur_focus(Pixel *pixels, Pixel *spare, int size, float most, Random *random)
{
    float deviation = random_uniform(random, most / 3, most);
    Kernel kernel = {.reach = min_int((int)ceilf(2.5f * deviation), MAX_REACH), .weights = {1}};
    for (int i = 1; i <= kernel.reach; i++)
        kernel.weights[i] = expf(-0.5f * i * i / (deviation * deviation));

    kernel.step_x = 1;
    convolve(&kernel, pixels, spare, size);
    kernel.step_x = 0;
    kernel.step_y = 1;
    convolve(&kernel, spare, pixels, size);
}

void blur_motion(Pixel *pixels, Pixel *spare, int size, float most, Random *random)
{
    float half_length = random_uniform(random, most / 3, most) / 2;
    float angle = random_uniform(random, 0, (float)M_PI);
    bool interlaced = random_chance(random, 0.5f);

    Kernel kernel = {.reach = interlaced ? 1 : clamp_int((int)ceilf(half_length), 1, MAX_REACH)};
    for (int i = interlaced ? 1 : 0; i <= kernel.reach; i++)
        kernel.weights[i] = 1;
    /* The two fields show the middle of each half of the movement. */
    float step = interlaced ? half_length / 2 : half_length / kernel.reach;
    kernel.step_x = step * cosf(angle);
    kernel.step_y = step * sinf(angle);

    convolve(&kernel, pixels, spare, size);
    memcpy(pixels, spare, (size_t)size * size * sizeof *pixels);
}
