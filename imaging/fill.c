/* COCO's rule: corners are rounded to fifths of a pixel, and each edge is a digital line on that
 * grid. Wherever it steps over the middle of a column, the column changes between outside and
 * inside at the next pixel whose middle lies below the step. */
#include "imaging/fill.h"

#include <math.h>

#include "base/memory.h"
#include "base/numbers.h"
#include "imaging/changes.h"

enum {
    FINE = 5,
    MIDDLE = FINE / 2,
    MAX_COORDINATE = 1000 * 1000,
    ELLIPSE_CORNERS = 256, /* strays by under a tenth of a pixel at a radius of a thousand */
};

static int nearest(double value)
{
    return (int)(value + 0.5);
}

/* The upper of the two fine rows in which the edge steps between x and x + 1. */
static int row_of_step(Point a, Point b, int x)
{
    bool steep = abs(b.y - a.y) > abs(b.x - a.x);
    if (steep ? a.y > b.y : a.x > b.x)
        return row_of_step(b, a, x);
    if (!steep) {
        double slope = (double)(b.y - a.y) / (b.x - a.x);
        return min_int(nearest(a.y + slope * (x - a.x)), nearest(a.y + slope * (x + 1 - a.x)));
    }
    double lean = (double)(b.x - a.x) / (b.y - a.y);
    int before = 0, after = b.y - a.y;
    while (after - before > 1) {
        int half = (before + after) / 2;
        bool has_stepped = (nearest(a.x + lean * half) <= x) != (a.x <= x);
        *(has_stepped ? &after : &before) = half;
    }
    return a.y + before;
}

/* The first pixel whose middle is not before a fine coordinate, from 0 to `limit`. */
static int pixel_from(int fine, int limit)
{
    return clamp_int((fine - MIDDLE + FINE - 1) / FINE, 0, limit);
}

static void cross_columns(Corner from, Corner to, Size size, Changes *changes)
{
    Point a = {nearest(FINE * from.x), nearest(FINE * from.y)};
    Point b = {nearest(FINE * to.x), nearest(FINE * to.y)};
    int end = pixel_from(max_int(a.x, b.x), size.width);
    for (int x = pixel_from(min_int(a.x, b.x), size.width); x < end; x++) {
        int y = pixel_from(row_of_step(a, b, FINE * x + MIDDLE), size.height);
        APPEND(changes->places, changes->count) = (int64_t)x * size.height + y;
    }
}

bool fill_polygon(const Corner *corners, size_t count, Size size, Mask *mask, Error *error)
{
    for (size_t i = 0; i < count; i++) {
        if (!(fabs(corners[i].x) <= MAX_COORDINATE && fabs(corners[i].y) <= MAX_COORDINATE))
            return failure(error, ERROR_INVALID, "a corner lies at %g, %g, far outside the frame",
                           corners[i].x, corners[i].y);
    }
    Changes changes = {0};
    for (size_t i = 0; i < count && changes.count <= MAX_CHANGES; i++)
        cross_columns(corners[i], corners[(i + 1) % count], size, &changes);
    changes_sort(&changes);
    bool ok =
        changes.count <= MAX_CHANGES
            ? mask_from_column_changes(size, &changes, mask, error)
            : failure(error, ERROR_TOO_LARGE, "the outline is over %d pixels long", MAX_CHANGES);
    free(changes.places);
    return ok;
}

static Corner turned(Corner corner, Corner pivot, double degrees)
{
    double angle = degrees * M_PI / 180, x = corner.x - pivot.x, y = corner.y - pivot.y;
    return degrees == 0 ? corner
                        : (Corner){pivot.x + x * cos(angle) - y * sin(angle),
                                   pivot.y + x * sin(angle) + y * cos(angle)};
}

bool fill_figure(const Figure *figure, Size size, Mask *mask, Error *error)
{
    Corner low = figure->top_left, high = figure->bottom_right;
    Corner corners[ELLIPSE_CORNERS] = {low, {high.x, low.y}, high, {low.x, high.y}};
    size_t count = figure->is_ellipse ? ELLIPSE_CORNERS : 4;
    for (size_t i = 0; i < count; i++) {
        if (figure->is_ellipse) {
            double angle = 2 * M_PI * (double)i / ELLIPSE_CORNERS;
            corners[i] = (Corner){low.x + (high.x - low.x) * (1 + cos(angle)) / 2,
                                  low.y + (high.y - low.y) * (1 + sin(angle)) / 2};
        }
        corners[i] = turned(corners[i], figure->pivot, figure->degrees);
    }
    return fill_polygon(corners, count, size, mask, error);
}
