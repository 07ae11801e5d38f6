#include "training/blur.h"

#include <string.h>

#include "base/vectorize.h"
#include "training/per_pixel.h"

/* A blur before it is rounded to whole pixels and weights. */
typedef struct {
    int reach;
    float step_x, step_y;              /* from one copy to the next */
    float weights[MAX_BLUR_REACH + 1]; /* from the middle outwards, in any unit */
} Kernel;

static Blur round_kernel(const Kernel *kernel)
{
    float total = kernel->weights[0];
    for (int i = 1; i <= kernel->reach; i++)
        total += 2 * kernel->weights[i];

    Blur blur = {kernel->reach, {{.weight = BLUR_WHOLE}}};
    for (int i = 1; i <= kernel->reach; i++) {
        blur.copies[i] =
            (BlurCopy){(int16_t)lroundf(i * kernel->step_x), (int16_t)lroundf(i * kernel->step_y),
                       (uint16_t)(kernel->weights[i] / total * BLUR_WHOLE)};
        blur.copies[0].weight -= 2 * blur.copies[i].weight;
    }
    return blur;
}

void blur_draw_focus(Blur passes[2], float most, Random *random)
{
    float deviation = random_uniform(random, most / 3, most);
    Kernel kernel = {.reach = min_int((int)ceilf(2.5f * deviation), MAX_BLUR_REACH),
                     .weights = {1}};
    for (int i = 1; i <= kernel.reach; i++)
        kernel.weights[i] = expf(-0.5f * i * i / (deviation * deviation));

    kernel.step_x = 1;
    passes[0] = round_kernel(&kernel);
    kernel.step_x = 0;
    kernel.step_y = 1;
    passes[1] = round_kernel(&kernel);
}

Blur blur_draw_motion(float most, Random *random)
{
    float half_length = random_uniform(random, most / 3, most) / 2;
    float angle = random_uniform(random, 0, (float)M_PI);
    bool interlaced = random_chance(random, 0.5f);

    Kernel kernel = {.reach =
                         interlaced ? 1 : clamp_int((int)ceilf(half_length), 1, MAX_BLUR_REACH)};
    for (int i = interlaced ? 1 : 0; i <= kernel.reach; i++)
        kernel.weights[i] = 1;
    /* The two fields show the middle of each half of the movement. */
    float step = interlaced ? half_length / 2 : half_length / kernel.reach;
    kernel.step_x = step * cosf(angle);
    kernel.step_y = step * sinf(angle);
    return round_kernel(&kernel);
}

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

void blur_pixels(const Blur *blur, const Pixel *from, Pixel *to, int size)
{
    size_t row_bytes = size * sizeof(Pixel);
    uint16_t sums[row_bytes];
    for (int y = 0; y < size; y++) {
        memset(sums, 0, sizeof sums);
        for (int i = -blur->reach; i <= blur->reach; i++) {
            BlurCopy copy = blur_copy(blur, i);
            int row = clamp_int(y + copy.y, 0, size - 1);
            add_shifted_row(sums, from + (size_t)row * size, size, copy.x, copy.weight);
        }
        uint8_t *bytes = (uint8_t *)(to + (size_t)y * size);
        for (size_t i = 0; i < row_bytes; i++)
            bytes[i] = level_of_blur(sums[i]);
    }
}
