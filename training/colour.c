/* A change of colour is a curve for each channel, then a matrix for saturation and hue. On
 * logarithms the curves are straight lines: gain moves them, and contrast tilts them about the
 * frame's mean. Both stages fold into tables, so a pixel costs three look-ups and two additions. */
#include "training/colour.h"

#include "base/vectorize.h"
#include "training/per_pixel.h"

enum {
    DARKEST_TISSUE = 24,
    PALEST_TISSUE = 240,
    MEASURE_STRIDE = 7,

    STRETCH = 256, /* pixels changed at a time */
};

/* A pixel's four channels in fixed point. */
typedef int16_t Shares __attribute__((vector_size(8)));

static const float LUMA[COLOURS] = {0.299f, 0.587f, 0.114f};
static const float MIN_DEVIATION = 0.05f;
static const float MAX_BORROWED_CONTRAST = 1.3f;

Palette colour_measure(const Pixel *pixels, size_t count)
{
    int histogram[COLOURS][256] = {0}, total = 0;
    for (size_t i = 0; i < count; i += MEASURE_STRIDE) {
        int red = pixel_channel(pixels[i], 0), green = pixel_channel(pixels[i], 1);
        if (max_int(red, green) < DARKEST_TISSUE || min_int(red, green) > PALEST_TISSUE)
            continue;
        for (int c = 0; c < COLOURS; c++)
            histogram[c][pixel_channel(pixels[i], c)]++;
        total++;
    }

    Palette palette;
    for (int c = 0; c < COLOURS; c++) {
        double mean = 0, mean_square = 0;
        for (int level = 0; level < 256 && total > 0; level++) {
            double value = log(max_int(level, DARKEST_TISSUE / 2) / 255.0);
            mean += value * histogram[c][level] / total;
            mean_square += value * value * histogram[c][level] / total;
        }
        palette.mean[c] = total > 0 ? mean : log(0.5);
        palette.deviation[c] = sqrt(fmax(mean_square - mean * mean, MIN_DEVIATION * MIN_DEVIATION));
    }
    return palette;
}

static float random_factor(Random *random, float strength)
{
    return 1 + random_uniform(random, -strength, strength);
}

static void draw_curves(Curve curves[COLOURS], const Augmentation *strengths, const Palette *own,
                        const Palette *donor, Random *random)
{
    float borrowed =
        random_chance(random, strengths->borrow_chance) ? random_uniform(random, 0.5f, 1) : 0;
    float brightness = random_factor(random, strengths->brightness);
    float gamma = powf(1 + strengths->gamma, random_uniform(random, -1, 1));
    /* Lower more often than higher: faint polyps are the ones that get missed. */
    float contrast = 1 + random_uniform(random, -strengths->contrast, strengths->contrast / 2);

    for (int c = 0; c < COLOURS; c++) {
        float gain = brightness * random_factor(random, strengths->channel_gain);
        float mean = own->mean[c] + borrowed * (donor->mean[c] - own->mean[c]);
        float spread = clamp_float(donor->deviation[c] / own->deviation[c],
                                   1 / MAX_BORROWED_CONTRAST, MAX_BORROWED_CONTRAST);
        curves[c] = (Curve){.from = own->mean[c],
                            .to = gamma * mean + logf(gain),
                            .slope = gamma * contrast * powf(spread, borrowed)};
    }
}

/* Turns colours about the grey axis, and scales their distance from it. */
static void draw_matrix(float matrix[COLOURS][COLOURS], const Augmentation *strengths,
                        Random *random)
{
    float saturation = random_factor(random, strengths->saturation);
    float angle = random_uniform(random, -1, 1) * (float)(strengths->hue * M_PI / 180);
    float along = saturation * cosf(angle), around = saturation * sinf(angle) / sqrtf(3);
    for (int to = 0; to < COLOURS; to++) {
        for (int from = 0; from < COLOURS; from++) {
            float turn = from == to ? along : from == (to + 1) % COLOURS ? -around : around;
            matrix[to][from] = turn + (1 - along) * LUMA[from];
        }
    }
}

Colouring colour_draw(const Augmentation *strengths, const Palette *own, const Palette *donor,
                      Random *random)
{
    Colouring colouring;
    draw_curves(colouring.curves, strengths, own, donor, random);
    draw_matrix(colouring.matrix, strengths, random);
    return colouring;
}

Noise colour_draw_noise(float most, Random *random)
{
    const float deviation_of_two_bytes = 104.5f;
    int scale = (int)(random_uniform(random, 0, most) * 255 / deviation_of_two_bytes * 4096);
    return (Noise){scale, *random};
}

static void fill_table(Shares table[256], const Colouring *colouring, int from)
{
    for (int level = 0; level < 256; level++) {
        int16_t shares[COLOURS];
        colour_shares(colouring, from, level, shares);
        table[level] = (Shares){shares[0], shares[1], shares[2]};
    }
}

/* In two loops, so that the second can vectorise. */
VECTOR_CLONES
static void apply_tables(Pixel *pixels, size_t count, Shares tables[COLOURS][256])
{
    for (size_t first = 0; first < count; first += STRETCH) {
        size_t length = min_size(STRETCH, count - first);
        Pixel *stretch = pixels + first;
        Shares sums[STRETCH];
        for (size_t i = 0; i < length; i++)
            sums[i] = tables[0][pixel_channel(stretch[i], 0)] +
                      tables[1][pixel_channel(stretch[i], 1)] +
                      tables[2][pixel_channel(stretch[i], 2)] + ONE_LEVEL / 2;

        const int16_t *fine = (const int16_t *)sums;
        uint8_t *levels = (uint8_t *)stretch;
        for (size_t i = 0; i < length * sizeof(Pixel); i++)
            levels[i] = level_of_shares(fine[i]);
    }
}

void colour_change(const Colouring *colouring, Pixel *pixels, size_t count)
{
    Shares tables[COLOURS][256];
    for (int c = 0; c < COLOURS; c++)
        fill_table(tables[c], colouring, c);
    apply_tables(pixels, count, tables);
}

void colour_add_noise(Noise noise, Pixel *pixels, size_t count)
{
    for (size_t i = 0; i < count; i++)
        pixels[i] = add_noise(pixels[i], noise, i);
}
