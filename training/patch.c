#include "training/patch.h"

#include "training/per_pixel.h"
#include "training/warp.h"

enum {
    TRIES = 24, /* to find a donor, or a place */
    RINGS = 4,  /* of probes in a circle */
    SPOKES = 16,
};

/* Radii, as shares of a frame's side. */
static const float MAX_COVERED = 0.26f, MAX_DONATED = 0.3f;
static const float MIN_PASTED = 0.025f, MAX_PASTED = 0.12f;
static const float MAX_COVER_ZOOM = 1.8f;
static const float MAX_GAIN = 2.5f;

static Pixel example_probe(const Example *example, Position at)
{
    if (!(fabsf(at.x) < 0.5f && fabsf(at.y) < 0.5f))
        return 0;
    return example->pixels[nearest_pixel(at.y, example->height) * example->width +
                           nearest_pixel(at.x, example->width)];
}

static Pixel patch_probe(const Patch *patch, Examples examples, Position at)
{
    return example_probe(&examples.items[patch->example], warp_point(&patch->warp, at.x, at.y));
}

Pixel draw_probe(const Draw *draw, Examples examples, Position at)
{
    Pixel pixel =
        example_probe(&examples.items[draw->example], warp_point(&draw->warp, at.x, at.y));
    for (const Patch *patch = draw->patches; patch < draw->patches + draw->patch_count; patch++) {
        if (patch_opacity(patch, at) > 0)
            pixel = lay_patch(patch, at, pixel, patch_probe(patch, examples, at));
    }
    return pixel;
}

Circle example_polyp_circle(const Example *example)
{
    Position low = {1, 1}, high = {-1, -1};
    Circle circle = {0};
    for (int pass = 0; pass < 2; pass++) {
        for (int i = 0; i < example->width * example->height; i++) {
            if (!pixel_is_polyp(example->pixels[i]))
                continue;
            float x = pixel_middle(i % example->width, example->width);
            float y = pixel_middle(i / example->width, example->height);
            low = (Position){min_float(low.x, x), min_float(low.y, y)};
            high = (Position){max_float(high.x, x), max_float(high.y, y)};
            if (pass > 0)
                circle.radius = max_float(circle.radius, distance(circle.centre, (Position){x, y}));
        }
        circle.centre = (Position){(low.x + high.x) / 2, (low.y + high.y) / 2};
    }
    return circle;
}

static Position on_circle(Circle circle, float share, int spoke)
{
    float angle = 2 * (float)M_PI * spoke / SPOKES, radius = share * circle.radius;
    return (Position){circle.centre.x + radius * cosf(angle),
                      circle.centre.y + radius * sinf(angle)};
}

/* Whether a circle of what the draw shows is lit throughout and, if need be, free of polyps. */
static bool is_clear(const Draw *draw, Examples examples, Circle circle, bool of_polyps)
{
    for (int i = 0; i < RINGS * SPOKES; i++) {
        int ring = 1 + i / SPOKES;
        Position at = on_circle(circle, (float)ring / RINGS, i % SPOKES);
        Pixel pixel = draw_probe(draw, examples, at);
        if (pixel_brightness(pixel) < LIT || (of_polyps && pixel_channel(pixel, POLYP_CHANNEL)))
            return false;
    }
    return true;
}

static bool find_mucosa(const Draw *draw, Examples examples, Circle *circle, Random *random)
{
    float room = 0.5f - circle->radius;
    circle->centre.x = random_uniform(random, -room, room);
    circle->centre.y = random_uniform(random, -room, room);
    return is_clear(draw, examples, *circle, true);
}

static Draw unchanged(Donors donors, Random *random)
{
    int example = donors.indices[random_below(random, (int)donors.count)];
    return (Draw){example, {.across = {1, 0}, .down = {0, 1}}};
}

/* Where the patch fades out, the two frames should agree. So its gain is the ratio of their colours
 * there, and it tilts with the ratio of their light. */
static void match_colours(Patch *patch, const Draw *draw, Examples examples)
{
    float below[COLOURS] = {1, 1, 1}, above[COLOURS] = {1, 1, 1}, ratios[SPOKES] = {0};
    for (int spoke = 0; spoke < SPOKES; spoke++) {
        Position at = on_circle(patch->circle, (1 + PATCH_CORE) / 2, spoke);
        Pixel host = draw_probe(draw, examples, at), donor = patch_probe(patch, examples, at);
        if (pixel_brightness(host) < LIT || pixel_brightness(donor) < LIT)
            continue;
        for (int c = 0; c < COLOURS; c++) {
            below[c] += pixel_channel(host, c);
            above[c] += pixel_channel(donor, c);
        }
        ratios[spoke] = (float)pixel_brightness(host) / pixel_brightness(donor);
    }
    for (int c = 0; c < COLOURS; c++)
        patch->gains[c] = min_float(below[c] / above[c], MAX_GAIN);
    for (int spoke = 0; spoke < SPOKES / 2; spoke++) {
        float here = ratios[spoke], opposite = ratios[spoke + SPOKES / 2];
        float lean = here > 0 && opposite > 0 ? (here - opposite) / (here + opposite) : 0;
        Position towards = on_circle((Circle){.radius = 4.0f / SPOKES}, lean, spoke);
        patch->tilt.x += towards.x / patch->circle.radius;
        patch->tilt.y += towards.y / patch->circle.radius;
    }
}

/* Shows a circle of the donor, turned at random, in one of the output. */
static void add_patch(Draw *draw, Examples examples, int donor, Circle from, Circle to,
                      Random *random, int size)
{
    float angle = random_uniform(random, 0, 2 * (float)M_PI), scale = from.radius / to.radius;
    Position across = {scale * cosf(angle), scale * sinf(angle)};
    Warp warp = {from.centre, across, {-across.y, across.x}};
    warp.centre = warp_point(&warp, -to.centre.x, -to.centre.y);

    Patch patch = {donor, warp, warp_sampling(&warp, &examples.items[donor], size), to};
    match_colours(&patch, draw, examples);
    draw->patches[draw->patch_count++] = patch;
}

static void add_mucosa(Draw *draw, Examples examples, Donors donors, Circle to, Random *random,
                       int size)
{
    for (int attempt = 0; attempt < 4 * TRIES; attempt++) {
        Draw donor = unchanged(donors, random);
        Circle from = {.radius = to.radius / random_uniform(random, 0.8f, MAX_COVER_ZOOM)};
        if (find_mucosa(&donor, examples, &from, random)) {
            add_patch(draw, examples, donor.example, from, to, random, size);
            return;
        }
    }
}

static void add_polyp(Draw *draw, Examples examples, Donors donors, Circle to, Random *random,
                      int size)
{
    for (int attempt = 0; attempt < TRIES; attempt++) {
        Draw donor = unchanged(donors, random);
        Circle polyp = examples.items[donor.example].polyp;
        Circle from = {polyp.centre, polyp.radius / PATCH_CORE};
        if (polyp.radius <= MAX_DONATED && from.radius >= to.radius &&
            is_clear(&donor, examples, polyp, false)) {
            add_patch(draw, examples, donor.example, from, to, random, size);
            return;
        }
    }
}

/* A circle of the output that holds this one of the example. */
static Circle seen_through(const Warp *warp, Circle circle)
{
    Position across = warp->across, down = warp->down;
    float x = circle.centre.x - warp->centre.x, y = circle.centre.y - warp->centre.y;
    float area = across.x * down.y - across.y * down.x;
    float narrower = min_float(hypotf(across.x, across.y), hypotf(down.x, down.y));
    return (Circle){{(x * down.y - y * down.x) / area, (y * across.x - x * across.y) / area},
                    circle.radius / narrower};
}

static bool find_place(const Draw *draw, Examples examples, Circle *place, Random *random)
{
    place->radius = random_ratio(random, MIN_PASTED, MAX_PASTED) / PATCH_CORE;
    for (int attempt = 0; attempt < TRIES; attempt++) {
        if (find_mucosa(draw, examples, place, random))
            return true;
    }
    return false;
}

void patches_draw(Draw *draw, const Augmentation *strengths, Examples examples, Donors donors,
                  Random random, int size)
{
    Circle polyp = seen_through(&draw->warp, examples.items[draw->example].polyp), place;
    if (random_chance(&random, strengths->cover_chance) && polyp.radius > 0 &&
        polyp.radius <= MAX_COVERED) {
        place = (Circle){polyp.centre, polyp.radius / PATCH_CORE};
        add_mucosa(draw, examples, donors, place, &random, size);
    }

    float choice = random_uniform(&random, 0, 1);
    if (choice >= strengths->paste_chance + strengths->decoy_chance ||
        !find_place(draw, examples, &place, &random))
        return;
    if (choice < strengths->paste_chance)
        add_polyp(draw, examples, donors, place, &random, size);
    else
        add_mucosa(draw, examples, donors, place, &random, size);
}

void patches_apply(const Draw *draw, Examples examples, Pixel *pixels, Pixel *spare, int size)
{
    for (const Patch *patch = draw->patches; patch < draw->patches + draw->patch_count; patch++) {
        warp_pixels(&patch->warp, &patch->sampling, &examples.items[patch->example], spare, size);
        for (int y = 0; y < size; y++) {
            Position at = {.y = pixel_middle(y, size)};
            if (fabsf(at.y - patch->circle.centre.y) >= patch->circle.radius)
                continue;
            for (int i = y * size, x = 0; x < size; i++, x++) {
                at.x = pixel_middle(x, size);
                if (patch_opacity(patch, at) > 0)
                    pixels[i] = lay_patch(patch, at, pixels[i], spare[i]);
            }
        }
    }
}
