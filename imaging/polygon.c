/* The outline is walked from corner to corner of the pixels, with the region on the right hand, and
 * then thinned by Douglas and Peucker's method. */
#include "imaging/polygon.h"

#include "base/memory.h"

typedef struct {
    const Mask *mask;
    size_t *rows;
} Lookup;

static bool is_inside(const Lookup *lookup, int x, int y)
{
    if (y < 0 || y >= lookup->mask->size.height)
        return false;
    size_t low = lookup->rows[y], high = lookup->rows[y + 1];
    while (low < high) {
        size_t middle = (low + high) / 2;
        Run run = lookup->mask->runs[middle];
        if (x < run.start)
            high = middle;
        else if (x >= run.end)
            low = middle + 1;
        else
            return true;
    }
    return false;
}

/* Whether the pixel that touches a corner, ahead and to one side, belongs to the mask. */
static bool is_inside_ahead(const Lookup *lookup, Point corner, Point ahead, Point side)
{
    return is_inside(lookup, corner.x - (ahead.x + side.x < 0), corner.y - (ahead.y + side.y < 0));
}

/* Every corner at which the outline turns, and the first of them again at the end. */
static Polygon trace(const Mask *mask)
{
    Lookup lookup = {mask, mask_index_rows(mask)};
    Polygon outline = {0};
    Point start = {mask->runs[0].start, mask->runs[0].y}, at = start, heading = {1, 0};
    APPEND(outline.points, outline.count) = start;
    do {
        at = (Point){at.x + heading.x, at.y + heading.y};
        Point left = {heading.y, -heading.x}, right = {-heading.y, heading.x};
        if (is_inside_ahead(&lookup, at, heading, left))
            heading = left;
        else if (!is_inside_ahead(&lookup, at, heading, right))
            heading = right;
        else
            continue;
        APPEND(outline.points, outline.count) = at;
    } while (at.x != start.x || at.y != start.y);
    free(lookup.rows);
    return outline;
}

static double squared_distance(Point point, Point from, Point to)
{
    double x = point.x - from.x, y = point.y - from.y;
    double dx = to.x - from.x, dy = to.y - from.y;
    double along = x * dx + y * dy, length = dx * dx + dy * dy;
    if (along <= 0)
        return x * x + y * y;
    if (along >= length)
        return (x - dx) * (x - dx) + (y - dy) * (y - dy);
    return (x * dy - y * dx) * (x * dy - y * dx) / length;
}

/* Of the points between two, the farthest from the line that joins them; `first` if none is beyond
 * the tolerance. */
static size_t find_farthest(const Point *points, size_t first, size_t last, float tolerance)
{
    size_t farthest = first;
    double record = (double)tolerance * tolerance;
    for (size_t i = first + 1; i < last; i++) {
        double distance = squared_distance(points[i], points[first], points[last]);
        if (distance > record) {
            record = distance;
            farthest = i;
        }
    }
    return farthest;
}

/* The stack holds the points that are kept but not yet reached, nearest on top. */
static Polygon simplify(const Polygon *outline, float tolerance)
{
    Polygon kept = {0};
    size_t *stack = xcalloc(outline->count, sizeof *stack), depth = 0, reached = 0;
    stack[depth++] = outline->count - 1;
    while (depth > 0) {
        size_t farthest = find_farthest(outline->points, reached, stack[depth - 1], tolerance);
        if (farthest != reached) {
            stack[depth++] = farthest;
        } else {
            APPEND(kept.points, kept.count) = outline->points[reached];
            reached = stack[--depth];
        }
    }
    free(stack);
    return kept;
}

static int64_t twice_the_area(const Polygon *polygon)
{
    int64_t sum = 0;
    for (size_t i = 0; i < polygon->count; i++) {
        Point a = polygon->points[i], b = polygon->points[(i + 1) % polygon->count];
        sum += (int64_t)a.x * b.y - (int64_t)b.x * a.y;
    }
    return sum;
}

Polygon mask_polygon(const Mask *mask, float tolerance)
{
    if (mask->count == 0)
        return (Polygon){0};
    Polygon outline = trace(mask);
    Polygon polygon = simplify(&outline, tolerance);
    if (twice_the_area(&polygon) <= 0) { /* a region as thin as the tolerance */
        polygon_free(&polygon);
        polygon = simplify(&outline, 0);
    }
    polygon_free(&outline);
    return polygon;
}

void polygon_free(Polygon *polygon)
{
    free(polygon->points);
    *polygon = (Polygon){0};
}
