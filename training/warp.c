#include "training/warp.h"

#include <string.h>

#include "base/vectorize.h"
#include "training/per_pixel.h"

enum {
    CROP_TRIES = 48,   /* to find a crop with all of the polyp, or none */
    CUTTING_TRIES = 8, /* if any other will do too */
    CROP_PROBES = 12,  /* a side: where a crop is looked at for one */
    MAX_TAPS = 4,      /* a side, for each output pixel */
};

static const float MIN_CROP_ZOOM = 1.8f;

/* A bilinear tap on source pixels this far apart blurs as much as averaging over the output pixel
 * would. Any farther, and it would alias. */
static const float MAX_TAP_SPACING = 1.75f;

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

static Warp draw_square(const Augmentation *strengths, Random *random)
{
    float side = 1 / random_ratio(random, MIN_CROP_ZOOM, strengths->crop_zoom);
    float room = (1 - side) / 2;
    float x = random_uniform(random, -room, room);
    float y = random_uniform(random, -room, room);
    return (Warp){.centre = {x, y}, .across = {side, 0}, .down = {0, side}};
}

static bool holds(const Warp *square, Circle polyp)
{
    float room = square->across.x / 2 - polyp.radius;
    return fabsf(polyp.centre.x - square->centre.x) <= room &&
           fabsf(polyp.centre.y - square->centre.y) <= room;
}

/* Public data sets have a polyp in every frame, so crops without one are wanted as negatives. A
 * sliver of polyp at the edge of a close crop looks like any fold, and teaches false alarms. */
static Warp draw_crop(const Augmentation *strengths, const Example *example, Random *random)
{
    bool empty = random_chance(random, strengths->crop_empty_chance);
    bool may_cut = strengths->crop_cuts_polyps;
    int tries = may_cut ? (empty ? CUTTING_TRIES : 1) : CROP_TRIES;
    Warp crop;
    while (tries-- > 0) {
        crop = draw_square(strengths, random);
        if (empty ? !shows_polyp(&crop, example) : holds(&crop, example->polyp))
            return crop;
    }
    return may_cut ? crop : draw_view(strengths, random);
}

/* The polyp about fills the frame, as when the scope is all but on it. Without these, every close
 * view that training sees is one of healthy mucosa, and closeness itself comes to mean that. */
static Warp draw_close_up(const Augmentation *strengths, Circle polyp, Random *random)
{
    float side = polyp.radius * random_ratio(random, 1.3f, 3);
    side = clamp_float(side, 1 / strengths->crop_zoom, 1);
    float room = (1 - side) / 2;
    float x = polyp.centre.x + side * random_uniform(random, -0.25f, 0.25f);
    float y = polyp.centre.y + side * random_uniform(random, -0.25f, 0.25f);
    return (Warp){.centre = {clamp_float(x, -room, room), clamp_float(y, -room, room)},
                  .across = {side, 0},
                  .down = {0, side}};
}

static Position opposite(Position direction)
{
    return (Position){-direction.x, -direction.y};
}

Warp warp_draw(const Augmentation *strengths, const Example *example, Random *random)
{
    Warp warp = {.across = {1, 0}, .down = {0, 1}};
    bool may_close_up = strengths->close_up_chance > 0 && example->polyp.radius > 0;
    if (may_close_up && random_chance(random, strengths->close_up_chance))
        warp = draw_close_up(strengths, example->polyp, random);
    else if (random_chance(random, strengths->crop_chance))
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

static int taps_along(Position step)
{
    return clamp_int((int)ceilf(hypotf(step.x, step.y) / MAX_TAP_SPACING), 1, MAX_TAPS);
}

Sampling warp_sampling(const Warp *warp, const Example *example, int size)
{
    float width = example->width, height = example->height;
    Position step = {warp->across.x * width / size, warp->across.y * height / size};
    Position step_down = {warp->down.x * width / size, warp->down.y * height / size};
    return (Sampling){example->width, example->height, step, taps_along(step),
                      taps_along(step_down)};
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
        Tap tap = tap_on_line(start, step, i, width, height);
        corner[i] = tap.corner;
        right[i] = tap.right;
        below[i] = tap.below;
        inside[i] = tap.inside;
    }

    Pixel upper[count][2], lower[count][2];
    for (int i = 0; i < count; i++) {
        memcpy(upper[i], example->pixels + corner[i], sizeof upper[i]);
        memcpy(lower[i], example->pixels + corner[i] + width, sizeof lower[i]);
    }

    for (int i = 0; i < count; i++)
        line[i] = inside[i] & bilinear(upper[i], lower[i], right[i], below[i]);
}

VECTOR_CLONES
static void blend_line(Pixel *line, const Pixel *other, uint32_t share, int count)
{
    for (int i = 0; i < count; i++)
        line[i] = blend(line[i], other[i], share);
}

void warp_pixels(const Warp *warp, const Sampling *sampling, const Example *example, Pixel *pixels,
                 int size)
{
    Pixel spare[size];
    for (int y = 0; y < size; y++) {
        Pixel *row = pixels + (size_t)y * size;
        for (int tap = 0; tap < sampling->taps_across * sampling->taps_down; tap++) {
            Line line = line_of_taps(warp, sampling, size, y, tap);
            Pixel *samples = memset(tap == 0 ? row : spare, 0, sizeof spare);
            if (line.first < line.end)
                sample_line(example, line.start, sampling->step, samples + line.first,
                            line.end - line.first);
            if (tap > 0)
                blend_line(row, samples, share_of_tap(tap), size);
        }
    }
}

void warp_depth(const Warp *warp, const Example *example, float *depth, int size)
{
    if (!example->depth) {
        memset(depth, 0, (size_t)size * size * sizeof *depth);
        return;
    }
    for (int y = 0; y < size; y++) {
        for (int x = 0; x < size; x++) {
            Position at = warp_point(warp, pixel_middle(x, size), pixel_middle(y, size));
            depth[y * size + x] = sample_depth(example->depth, example->depth_size, at);
        }
    }
}
