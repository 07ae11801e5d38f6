/* What a draw does to one pixel. The CPU's loops and the card's kernels are both made of these
 * functions, so this is C that nvcc accepts too. */
#pragma once

#include "base/numbers.h"
#include "training/draw.h"

/* Geometry. */

static inline Position warp_point(const Warp *warp, float x, float y)
{
    return (Position){warp->centre.x + x * warp->across.x + y * warp->down.x,
                      warp->centre.y + x * warp->across.y + y * warp->down.y};
}

/* The middle of a pixel of a grid, in the unit square. */
static inline float pixel_middle(int index, int size)
{
    return ((float)index + 0.5f) / (float)size - 0.5f;
}

static inline int nearest_pixel(float position, int size)
{
    return clamp_int((int)((position + 0.5f) * (float)size), 0, size - 1);
}

/* One tap of each pixel of a row, from column `first` to `end`. The rest miss the example. */
typedef struct {
    int first, end;
    Position start; /* of the first, in the example's pixels */
} Line;

/* Narrows the line to about those steps that lie between 0 and `size`. */
static inline void clip_steps(Line *line, float start, float step, float size)
{
    if (step == 0)
        return;
    float entry = -start / step, exit = (size - start) / step;
    line->first = (int)clamp_float(min_float(entry, exit), line->first, line->end);
    line->end = (int)clamp_float(max_float(entry, exit) + 1, line->first, line->end);
}

/* Zooming out takes the most taps, but also leaves most of them outside the example. */
static inline Line line_of_taps(const Warp *warp, const Sampling *sampling, int size, int row,
                                int tap)
{
    int across = sampling->taps_across, down = sampling->taps_down;
    float width = sampling->width, height = sampling->height;
    Position unit = warp_point(warp, pixel_middle(tap % across, size * across),
                               pixel_middle(row * down + tap / across, size * down));
    Position start = {(unit.x + 0.5f) * width, (unit.y + 0.5f) * height}, step = sampling->step;

    Line line = {0, size};
    clip_steps(&line, start.x, step.x, width);
    clip_steps(&line, start.y, step.y, height);
    line.start = (Position){start.x + line.first * step.x, start.y + line.first * step.y};
    return line;
}

/* Where a bilinear sample lies among four pixels. */
typedef struct {
    int corner;            /* the offset of the upper left one */
    uint32_t right, below; /* in 256ths */
    uint32_t inside;       /* all ones, or 0 beyond the example's edge */
} Tap;

static inline Tap tap_on_line(Position start, Position step, int index, int width, int height)
{
    float x = start.x + (float)index * step.x, y = start.y + (float)index * step.y;
    int fine_x = clamp_int((int)(x * 256 - 127.5f), 0, (width - 1) * 256);
    int fine_y = clamp_int((int)(y * 256 - 127.5f), 0, (height - 1) * 256);
    int left = min_int(fine_x >> 8, width - 2), top = min_int(fine_y >> 8, height - 2);
    return (Tap){top * width + left, (uint32_t)(fine_x - left * 256),
                 (uint32_t)(fine_y - top * 256),
                 -(uint32_t)((x > 0) & (x < (float)width) & (y > 0) & (y < (float)height))};
}

/* `share` of b, in 256ths. Taking every other byte leaves each room to be multiplied, so two
 * channels go at once. */
static inline Pixel blend(Pixel a, Pixel b, uint32_t share)
{
    const uint32_t alternate = 0x00ff00ff, half = 0x00800080;
    uint32_t even = (a & alternate) * (256 - share) + (b & alternate) * share + half;
    uint32_t odd = (a >> 8 & alternate) * (256 - share) + (b >> 8 & alternate) * share + half;
    return (even >> 8 & alternate) | (odd & ~alternate);
}

static inline Pixel bilinear(const Pixel *upper, const Pixel *lower, uint32_t right, uint32_t below)
{
    return blend(blend(upper[0], upper[1], right), blend(lower[0], lower[1], right), below);
}

/* The share with which a tap joins the running mean of those before it. */
static inline uint32_t share_of_tap(int tap)
{
    return 256 / (tap + 1);
}

/* Bilinear where all four neighbours are known, and otherwise the nearest one. */
static inline float sample_depth(const float *depth, int size, Position at)
{
    if (!(fabsf(at.x) < 0.5f && fabsf(at.y) < 0.5f))
        return 0;
    float x = clamp_float((at.x + 0.5f) * size - 0.5f, 0, size - 1);
    float y = clamp_float((at.y + 0.5f) * size - 0.5f, 0, size - 1);
    int left = min_int((int)x, size - 2), top = min_int((int)y, size - 2);
    const float *upper = depth + top * size + left, *lower = upper + size;
    if (!(upper[0] > 0 && upper[1] > 0 && lower[0] > 0 && lower[1] > 0))
        return depth[nearest_pixel(at.y, size) * size + nearest_pixel(at.x, size)];

    float right = x - left, below = y - top;
    return (upper[0] + (upper[1] - upper[0]) * right) * (1 - below) +
           (lower[0] + (lower[1] - lower[0]) * right) * below;
}

/* Patches. */

static inline float distance(Position a, Position b)
{
    return sqrtf((a.x - b.x) * (a.x - b.x) + (a.y - b.y) * (a.y - b.y));
}

static inline float patch_opacity(const Patch *patch, Position at)
{
    float inward = 1 - distance(at, patch->circle.centre) / patch->circle.radius;
    float share = clamp_float(inward / (1 - PATCH_CORE), 0, 1);
    return share * share * (3 - 2 * share);
}

/* Where either frame is dark, the one below stays: so no border is covered, and none brought in. */
static inline Pixel lay_patch(const Patch *patch, Position at, Pixel below, Pixel above)
{
    int light = min_int(pixel_brightness(below), pixel_brightness(above));
    float opacity = patch_opacity(patch, at) * clamp_float(2.0f * light / LIT - 1, 0, 1);
    float lean = patch->tilt.x * (at.x - patch->circle.centre.x) +
                 patch->tilt.y * (at.y - patch->circle.centre.y);
    Pixel matched = above >> (8 * POLYP_CHANNEL) << (8 * POLYP_CHANNEL);
    for (int c = 0; c < COLOURS; c++) {
        float level = pixel_channel(above, c) * patch->gains[c] * (1 + lean);
        matched |= (Pixel)clamp_float(level, 0, 255) << (8 * c);
    }
    return blend(below, matched, (uint32_t)(256 * opacity));
}

/* Appearance. */

enum {
    FRACTION_BITS = 4, /* of a level, while colours are mixed */
    ONE_LEVEL = 1 << FRACTION_BITS,
};

/* From -reach to reach. */
static inline BlurCopy blur_copy(const Blur *blur, int index)
{
    BlurCopy copy = blur->copies[index < 0 ? -index : index];
    return index < 0 ? (BlurCopy){(int16_t)-copy.x, (int16_t)-copy.y, copy.weight} : copy;
}

static inline uint8_t level_of_blur(uint16_t sum)
{
    return (sum + BLUR_WHOLE / 2) / BLUR_WHOLE;
}

/* What a level of one channel adds to each of the three, in fixed point. The strongest recipe stays
 * within its range. */
static inline void colour_shares(const Colouring *colouring, int from, int level,
                                 int16_t shares[COLOURS])
{
    Curve curve = colouring->curves[from];
    float value = 255 * expf(curve.to + curve.slope * (logf(level / 255.0f) - curve.from));
    for (int to = 0; to < COLOURS; to++)
        shares[to] =
            (int16_t)lrintf(min_float(value, 255) * colouring->matrix[to][from] * ONE_LEVEL);
}

/* The sum starts from half a level, so that this rounds. */
static inline uint8_t level_of_shares(int16_t sum)
{
    return clamp_int(sum >> FRACTION_BITS, 0, 255);
}

/* Each channel gets one random byte of its own and one that all three share. */
static inline Pixel add_noise(Pixel pixel, Noise noise, uint64_t index)
{
    Random random = random_skip(noise.random, index);
    Pixel bytes = (Pixel)random_next(&random), noisy = 0;
    for (int c = 0; c < COLOURS; c++) {
        int difference = pixel_channel(bytes, c) - pixel_channel(bytes, COLOURS);
        int level = pixel_channel(pixel, c) + ((difference * noise.scale + 2048) >> 12);
        noisy |= (Pixel)clamp_int(level, 0, 255) << (8 * c);
    }
    return pixel ? noisy : 0;
}
