/* Finding the endoscope's picture takes four steps, on a few thousand samples.
 *
 * 1. The largest solid patch of lit samples is surely part of it. Text is too thin to be solid, and
 *    a second picture is smaller.
 * 2. The patch's box grows, side by side, until the line beyond it is blank: dark, even, and not
 *    reddish. Tissue in shadow fails one of the three, so the box takes in the lumen.
 * 3. A second picture that touches the view has come along, and is cut off at the view's own edge.
 * 4. A true border begins abruptly. Where the picture only fades to black, the box is widened to
 *    the shape that such pictures have.
 *
 * Cutting off tissue loses polyps, whereas keeping a border costs a little resolution, so every
 * doubt goes to the larger box. */
#include "imaging/field_of_view.h"

#include <stdlib.h>

#include "base/memory.h"
#include "base/numbers.h"
#include "imaging/regions.h"

enum {
    GRID_SIDE = 64,     /* samples along the frame's longer side, in step 1 */
    LINE_SAMPLES = 48,  /* along a line, in the other steps */
    SMALLEST_SIDE = 64, /* of a frame that is worth cropping */

    LIT = 40,           /* the brightest border */
    BORDER_NOISE = 4,   /* how far a border strays from its own level */
    BORDER_REDNESS = 5, /* red minus blue */
    MARK_SAMPLES = 4,   /* this many odd samples in a row are more than text */
    EDGE_STEP = 10,     /* the contrast across a true border */
    EDGE_SAMPLES = 4,   /* of a line, that must show that contrast */
    SMALLEST_SHARE = 5, /* the view spans at least 1/5 of the frame's shorter side */
    FLAT_RANGE = 8,
};

/* Blue is left out: tissue has little of it, and text panels are often dark blue. */
static int brightness(const uint8_t *pixel)
{
    return max_int(pixel[0], pixel[1]);
}

static bool is_reddish(const uint8_t *pixel)
{
    return pixel[0] - pixel[2] > BORDER_REDNESS;
}

static const uint8_t *pixel_at(const Image *image, int x, int y)
{
    return image_row(image, y) + x * RGB;
}

/* The squares of the grid whose four corners are lit. */
static Mask find_solid_squares(const Image *image, int step)
{
    Size points = {(image->size.width - 1) / step + 1, (image->size.height - 1) / step + 1};
    Mask squares = {{points.width - 1, points.height - 1}};
    bool above[GRID_SIDE] = {0};
    for (int y = 0; y < points.height; y++) {
        bool left = false;
        for (int x = 0; x < points.width; x++) {
            bool lit = brightness(pixel_at(image, x * step, y * step)) > LIT;
            bool right = lit && above[x];
            if (left && right)
                mask_add_run(&squares, y - 1, x - 1, x);
            left = right;
            above[x] = lit;
        }
    }
    return squares;
}

static Rect largest_region_box(const Mask *mask)
{
    uint32_t *labels = xcalloc(mask->count, sizeof *labels);
    int *areas = xcalloc(mask_label_regions(mask, labels), sizeof *areas);
    uint32_t largest = 0;
    for (size_t i = 0; i < mask->count; i++) {
        areas[labels[i]] += mask->runs[i].end - mask->runs[i].start;
        if (areas[labels[i]] > areas[largest])
            largest = labels[i];
    }
    Mask region = {mask->size};
    for (size_t i = 0; i < mask->count; i++) {
        if (labels[i] == largest)
            mask_add_run(&region, mask->runs[i].y, mask->runs[i].start, mask->runs[i].end);
    }
    Rect box = mask_box(&region);
    mask_free(&region);
    free(areas);
    free(labels);
    return box;
}

/* A side's number is its axis, plus 2 at the far end. */
typedef enum {
    LEFT,
    TOP,
    RIGHT,
    BOTTOM,
    SIDES,
} Side;

typedef struct {
    const Image *image;
    int step;
    int edges[SIDES];  /* the outermost columns and rows of the view */
    int limits[SIDES]; /* those of the image */
} Search;

static int outwards(Side side)
{
    return side < RIGHT ? -1 : 1;
}

static Side opposite(Side side)
{
    return (side + 2) % SIDES;
}

static int span(const Search *search, Side side)
{
    return abs(search->edges[side] - search->edges[opposite(side)]) + 1;
}

static int room_beyond(const Search *search, Side side)
{
    return abs(search->limits[side] - search->edges[side]);
}

/* Sample i of the line that runs along a side, `distance` pixels outside it. */
static const uint8_t *line_sample(const Search *search, Side side, int distance, int i)
{
    Side along = (side + 1) % 2;
    int line = search->edges[side] + outwards(side) * distance;
    int place = search->edges[along] + (2 * i + 1) * span(search, along) / (2 * LINE_SAMPLES);
    return along == TOP ? pixel_at(search->image, line, place)
                        : pixel_at(search->image, place, line);
}

static int median(const uint8_t *levels)
{
    uint8_t counts[UINT8_MAX + 1] = {0};
    for (int i = 0; i < LINE_SAMPLES; i++)
        counts[levels[i]]++;
    int level = 0;
    for (int seen = counts[0]; seen <= LINE_SAMPLES / 2; seen += counts[level])
        level++;
    return level;
}

static bool line_is_blank(const Search *search, Side side, int distance)
{
    uint8_t levels[LINE_SAMPLES];
    bool reddish[LINE_SAMPLES];
    for (int i = 0; i < LINE_SAMPLES; i++) {
        const uint8_t *pixel = line_sample(search, side, distance, i);
        levels[i] = brightness(pixel);
        reddish[i] = is_reddish(pixel);
    }
    int level = median(levels), stretch = 0;
    for (int i = 0; i < LINE_SAMPLES && stretch < MARK_SAMPLES; i++)
        stretch = reddish[i] || abs(levels[i] - level) > BORDER_NOISE ? stretch + 1 : 0;
    return level <= LIT && stretch < MARK_SAMPLES;
}

/* Strides out to a blank line, then bisects the last stride. Returns whether the side moved. */
static bool grow_side(Search *search, Side side)
{
    int room = room_beyond(search, side);
    if (room == 0 || line_is_blank(search, side, 1))
        return false;
    int inside = 1, outside = room + 1;
    while (outside - inside > 1) {
        int next = inside + min_int(search->step, (outside - inside) / 2);
        if (line_is_blank(search, side, next))
            outside = next;
        else
            inside = next;
    }
    search->edges[side] += outwards(side) * inside;
    return true;
}

static void grow(Search *search)
{
    enum {
        MAX_ROUNDS = 4 /* a side that moves lengthens its neighbours, which may then see more */
    };
    bool moved = true;
    for (int round = 0; moved && round < MAX_ROUNDS; round++) {
        moved = false;
        for (Side side = 0; side < SIDES; side++)
            moved |= grow_side(search, side);
    }
}

/* How far inside a side the view begins, or 0. Beside a second picture most of a line is border,
 * and then much of it turns to tissue at once, which no corner, curve or shadow does. */
static int find_inner_edge(const Search *search, Side side)
{
    enum {
        BLUR = 3 /* of a sharp edge, in pixels */
    };
    int length = span(search, side);
    for (int inset = length / 6; 2 * inset < length && inset + 4 * BLUR < length; inset++) {
        int border = 0, text = 0, turning = 0;
        for (int i = 0; i < LINE_SAMPLES; i++) {
            const uint8_t *pixel = line_sample(search, side, -inset, i);
            int outer = brightness(pixel);
            int inner = brightness(line_sample(search, side, -inset - BLUR, i));
            int deeper = brightness(line_sample(search, side, -inset - 2 * BLUR, i));
            border += outer <= (is_reddish(pixel) ? EDGE_STEP : LIT);
            text += outer > LIT && !is_reddish(pixel);
            bool stays_lit = brightness(line_sample(search, side, -inset - 4 * BLUR, i)) > LIT;
            turning += outer <= LIT && deeper > LIT && 2 * inner > outer + deeper && stays_lit;
        }
        if (border + min_int(text, LINE_SAMPLES / 4) < LINE_SAMPLES / 2)
            return 0;
        if (turning >= LINE_SAMPLES / 6)
            return inset + 1;
    }
    return 0;
}

/* A label that blacks out a corner of the view looks much the same. So there must be a screen
 * around it all, and what is left must have a view's shape. */
static void shed_second_picture(Search *search, Side side)
{
    int inset = room_beyond(search, side) > 0 ? find_inner_edge(search, side) : 0;
    if (inset == 0)
        return;
    Search rest = *search;
    rest.edges[side] -= outwards(side) * inset;
    for (Side next = (side + 1) % 2; next < SIDES; next += 2) {
        while (span(&rest, next) > 1 && line_is_blank(&rest, next, 0))
            rest.edges[next] -= outwards(next);
    }
    int width = span(&rest, LEFT), height = span(&rest, TOP);
    if (width >= height && 2 * width <= 3 * height)
        *search = rest;
}

static bool ends_abruptly(const Search *search, Side side)
{
    if (room_beyond(search, side) == 0)
        return false;
    int depth = min_int(max_int(span(search, side) / 40, 2), (span(search, side) - 1) / 2);
    int count = 0;
    for (int i = 0; i < LINE_SAMPLES; i++) {
        int outside = brightness(line_sample(search, side, 1, i));
        int inside = brightness(line_sample(search, side, -depth, i));
        int deeper = brightness(line_sample(search, side, -2 * depth, i));
        int step = abs(inside - outside);
        count += step >= EDGE_STEP && step > 2 * (deeper - inside); /* or it is a steep fade */
    }
    return count >= EDGE_SAMPLES;
}

/* Views are from square to 4:3. Returns false if no side is a true border. */
static bool widen_faded_sides(Search *search)
{
    bool abrupt[SIDES], any = false;
    for (Side side = 0; side < SIDES; side++) {
        abrupt[side] = ends_abruptly(search, side);
        any |= abrupt[side];
    }
    int width = span(search, LEFT), height = span(search, TOP);
    const int missing[] = {[LEFT] = height * 4 / 3 - width, [TOP] = width - height};
    for (Side side = 0; side < SIDES; side++) {
        if (!abrupt[side])
            search->edges[side] +=
                outwards(side) * clamp_int(missing[side % 2], 0, room_beyond(search, side));
    }
    return any;
}

static bool is_plausible(Rect view, Size size)
{
    int shorter = min_int(view.width, view.height), longer = max_int(view.width, view.height);
    return shorter * SMALLEST_SHARE >= min_int(size.width, size.height) && longer <= 2 * shorter;
}

Rect field_of_view_find(const Image *image)
{
    Size size = image->size;
    if (min_int(size.width, size.height) < SMALLEST_SIDE)
        return size_rect(size);

    int step = (int)divide_up(max_int(size.width, size.height), GRID_SIDE);
    Mask squares = find_solid_squares(image, step);
    Rect patch = largest_region_box(&squares);
    mask_free(&squares);
    if (patch.width == 0)
        return size_rect(size);

    Search search = {
        .image = image,
        .step = step,
        .edges = {patch.x * step, patch.y * step, (patch.x + patch.width) * step,
                  (patch.y + patch.height) * step},
        .limits = {0, 0, size.width - 1, size.height - 1},
    };
    grow(&search);
    shed_second_picture(&search, LEFT);
    shed_second_picture(&search, RIGHT);
    bool bordered = widen_faded_sides(&search);
    Rect view = {search.edges[LEFT], search.edges[TOP], span(&search, LEFT), span(&search, TOP)};
    return bordered && is_plausible(view, size) ? view : size_rect(size);
}

bool image_is_flat(const Image *image, Rect rect)
{
    const uint8_t *first = pixel_at(image, rect.x, rect.y);
    int low[RGB] = {first[0], first[1], first[2]}, high[RGB] = {first[0], first[1], first[2]};
    for (int y = rect.y; y < rect.y + rect.height; y++) {
        const uint8_t *row = pixel_at(image, rect.x, y);
        for (int i = 0; i < rect.width * RGB; i++) {
            int band = i % RGB;
            low[band] = min_int(low[band], row[i]);
            high[band] = max_int(high[band], row[i]);
            if (high[band] - low[band] > FLAT_RANGE)
                return false;
        }
    }
    return true;
}
