#include "training/warp.h"

#include <string.h>

#include "base/numbers.h"
#include "base/vectorize.h"

enum {
    CROP_TRIES = 8,   /* to find a crop without a polyp */
    CROP_PROBES = 12, /* a side: where a crop is looked at for one */
    MAX_TAPS = 4,     /* a side, for each output pixel */
};

static const float MIN_CROP_ZOOM = 1.8f;

/* A bilinear tap on source pixels this far apart blurs as much as averaging over the output pixel
 * would. Any farther, and it would alias. */
static const float MAX_TAP_SPACING = 1.75f;

static Position warp_point(const Warp *warp, float x, float y)
{
    return (Position){warp->centre.x + x * warp->across.x + y * warp->down.x,
                      warp->centre.y + x * warp->across.y + y * warp->down.y};
}

/* The middle of a pixel of a grid, in the unit square. */
static float pixel_middle(int index, int size)
{
    return ((float)index + 0.5f) / (float)size - 0.5f;
}

static bool is_inside(Position point)
{
    return fabsf(point.x) < 0.5f && fabsf(point.y) < 0.5f;
}

static int nearest_pixel(float position, int size)
{
    return clamp_int((int)((position + 0.5f) * (float)size), 0, size - 1);
}

static float random_ratio(Random *random, float low, float high)
{
    return expf(random_uniform(random, logf(low), logf(high)));
}

static Warp draw_view(const Augmentation *strengths, Random *random)
{
    float angle = random_uniform(random, -1, 1) * (float)(strengths->rotation * M_PI / 180);
    float zoom = random_ratio(random, strengths->zoom_min, strengths->zoom_max);
    float stretch = sqrtf(random_ratio(random, 1 / (1 + strengths->aspect), 1 + strengths->aspect));
    float x = random_uniform(random, -strengths->shift, strengths->shift);
    float y = random_uniform(random, -strengths->shift, strengths->shift);

    float width = stretch / zoom, height = 1 / (stretch * zoom);
    return (Warp){.centre = {x, y},
                  .across = {width * cosf(angle), width * sinf(angle)},
                  .down = {-height * sinf(angle), height * cosf(angle)}};
}

static bool shows_polyp(const Warp *warp, const Example *example)
{
    for (int row = 0; row < CROP_PROBES; row++) {
        for (int column = 0; column < CROP_PROBES; column++) {
            Position at =
                warp_point(warp, pixel_middle(column, CROP_PROBES), pixel_middle(row, CROP_PROBES));
            int x = nearest_pixel(at.x, example->width), y = nearest_pixel(at.y, example->height);
            if (pixel_channel(example->pixels[y * example->width + x], POLYP_CHANNEL))
                return true;
        }
    }
    return false;
}

/* Public data sets have a polyp in every frame, so these crops are their only negatives. */
static Warp draw_crop(const Augmentation *strengths, const Example *example, Random *random)
{
    int tries = random_chance(random, strengths->crop_empty_chance) ? CROP_TRIES : 1;
    Warp crop;
    do {
        float side = 1 / random_ratio(random, MIN_CROP_ZOOM, strengths->crop_zoom);
        float room = (1 - side) / 2;
        float x = random_uniform(random, -room, room);
        float y = random_uniform(random, -room, room);
        crop = (Warp){.centre = {x, y}, .across = {side, 0}, .down = {0, side}};
    } while (--tries > 0 && shows_polyp(&crop, example));
    return crop;
}

static Position opposite(Position direction)
{
    return (Position){-direction.x, -direction.y};
}

Warp warp_draw(const Augmentation *strengths, const Example *example, Random *random)
{
    Warp warp = {.across = {1, 0}, .down = {0, 1}};
    if (random_chance(random, strengths->crop_chance))
        warp = draw_crop(strengths, example, random);
    else if (random_chance(random, strengths->warp_chance))
        warp = draw_view(strengths, random);

    if (random_chance(random, strengths->flip_chance))
        warp.across = opposite(warp.across);
    int turns = random_chance(random, strengths->turn_chance) ? 1 + random_below(random, 3) : 0;
    for (int i = 0; i < turns; i++)
        warp = (Warp){warp.centre, .across = warp.down, .down = opposite(warp.across)};
    return warp;
}

/* Every other byte of a pixel, which leaves each room to be multiplied: two channels at once. */
#define ALTERNATE 0x00ff00ffu

/* `share` of b, in 256ths. */
static inline Pixel blend(Pixel a, Pixel b, uint32_t share)
{
    const uint32_t half = 0x00800080;
    uint32_t even = (a & ALTERNATE) * (256 - share) + (b & ALTERNATE) * share + half;
    uint32_t odd = (a >> 8 & ALTERNATE) * (256 - share) + (b >> 8 & ALTERNATE) * share + half;
    return (even >> 8 & ALTERNATE) | (odd & ~ALTERNATE);
}

/* Bilinear samples at even steps along a line, measured in the example's pixels. Finding, fetching
 * and blending are loops of their own, so that each vectorises. */
VECTOR_CLONES
static void sample_line(const Example *example, Position start, Position step, Pixel *line,
                        int count)
{
    int width = example->width, height = example->height;
    int corner[count];
    uint32_t right[count], below[count], inside[count];
    for (int i = 0; i < count; i++) {
        float x = start.x + (float)i * step.x, y = start.y + (float)i * step.y;
        inside[i] = -(uint32_t)((x > 0) & (x < (float)width) & (y > 0) & (y < (float)height));
        int fine_x = clamp_int((int)(x * 256 - 127.5f), 0, (width - 1) * 256);
        int fine_y = clamp_int((int)(y * 256 - 127.5f), 0, (height - 1) * 256);
        int left = min_int(fine_x >> 8, width - 2), top = min_int(fine_y >> 8, height - 2);
        corner[i] = top * width + left;
        right[i] = fine_x - left * 256;
        below[i] = fine_y - top * 256;
    }

    Pixel upper[count][2], lower[count][2];
    for (int i = 0; i < count; i++) {
        memcpy(upper[i], example->pixels + corner[i], sizeof upper[i]);
        memcpy(lower[i], example->pixels + corner[i] + width, sizeof lower[i]);
    }

    for (int i = 0; i < count; i++)
        line[i] = inside[i] & blend(blend(upper[i][0], upper[i][1], right[i]),
                                    blend(lower[i][0], lower[i][1], right[i]), below[i]);
}

VECTOR_CLONES
static void blend_line(Pixel *line, const Pixel *other, uint32_t share, int count)
{
    for (int i = 0; i < count; i++)
        line[i] = blend(line[i], other[i], share);
}

static int taps_along(Position step)
{
    return clamp_int((int)ceilf(hypotf(step.x, step.y) / MAX_TAP_SPACING), 1, MAX_TAPS);
}

/* Narrows the steps from `first` to `end` to about those that lie between 0 and `size`. */
static void clip_steps(float start, float step, float size, int *first, int *end)
{
    if (step == 0)
        return;
    float entry = -start / step, exit = (size - start) / step;
    *first = (int)clamp_float(min_float(entry, exit), *first, *end);
    *end = (int)clamp_float(max_float(entry, exit) + 1, *first, *end);
}

/* Zooming out takes the most taps, but also leaves most of them outside the example. */
static void sample_row(const Example *example, Position start, Position step, Pixel *row, int size)
{
    int first = 0, end = size;
    clip_steps(start.x, step.x, example->width, &first, &end);
    clip_steps(start.y, step.y, example->height, &first, &end);
    memset(row, 0, size * sizeof *row);
    if (first < end)
        sample_line(example, (Position){start.x + first * step.x, start.y + first * step.y}, step,
                    row + first, end - first);
}

void warp_pixels(const Warp *warp, const Example *example, Pixel *pixels, int size)
{
    float width = example->width, height = example->height;
    Position step = {warp->across.x * width / size, warp->across.y * height / size};
    Position step_down = {warp->down.x * width / size, warp->down.y * height / size};
    int taps_across = taps_along(step), taps_down = taps_along(step_down);

    Pixel line[size];
    for (int y = 0; y < size; y++) {
        Pixel *row = pixels + (size_t)y * size;
        for (int tap = 0; tap < taps_across * taps_down; tap++) {
            Position first =
                warp_point(warp, pixel_middle(tap % taps_across, size * taps_across),
                           pixel_middle(y * taps_down + tap / taps_across, size * taps_down));
            Position start = {(first.x + 0.5f) * width, (first.y + 0.5f) * height};
            sample_row(example, start, step, tap == 0 ? row : line, size);
            if (tap > 0)
                blend_line(row, line, 256 / (tap + 1), size); /* a running mean */
        }
    }
}

/* Bilinear where all four neighbours are known, and otherwise the nearest one. */
static float sample_depth(const Example *example, Position at)
{
    int size = example->depth_size;
    float x = clamp_float((at.x + 0.5f) * size - 0.5f, 0, size - 1);
    float y = clamp_float((at.y + 0.5f) * size - 0.5f, 0, size - 1);
    int left = min_int((int)x, size - 2), top = min_int((int)y, size - 2);
    const float *upper = example->depth + top * size + left, *lower = upper + size;
    if (!(upper[0] > 0 && upper[1] > 0 && lower[0] > 0 && lower[1] > 0))
        return example->depth[nearest_pixel(at.y, size) * size + nearest_pixel(at.x, size)];

    float right = x - left, below = y - top;
    return (upper[0] + (upper[1] - upper[0]) * right) * (1 - below) +
           (lower[0] + (lower[1] - lower[0]) * right) * below;
}

void warp_depth(const Warp *warp, const Example *example, float *depth, int size)
{
    memset(depth, 0, (size_t)size * size * sizeof *depth);
    if (!example->depth)
        return;
    for (int y = 0; y < size; y++) {
        for (int x = 0; x < size; x++) {
            Position at = warp_point(warp, pixel_middle(x, size), pixel_middle(y, size));
            if (is_inside(at))
                depth[y * size + x] = sample_depth(example, at);
        }
    }
}
