/* Distances come from Felzenszwalb and Huttenlocher's exact transform, a row at a time. Seen from a
 * row, the nearest pixel of each column of the other edge is a parabola of squared distances, and
 * the lowest of those parabolas is the answer. No array of the picture's size is needed. */
#include "imaging/edge.h"

#include <math.h>

#include "base/memory.h"
#include "base/quantile.h"

/* The pixels that are in the mask along with those `reach` away on all four sides. */
static Mask find_core(const Mask *mask, int reach)
{
    Mask narrow = {mask->size}, lowered = {mask->size}, raised = {mask->size};
    for (size_t i = 0; i < mask->count; i++) {
        Run run = mask->runs[i];
        mask_add_run(&narrow, run.y, run.start + reach, run.end - reach);
        if (run.y + reach < mask->size.height)
            mask_add_run(&lowered, run.y + reach, run.start, run.end);
        if (run.y >= reach)
            mask_add_run(&raised, run.y - reach, run.start, run.end);
    }
    Mask low = mask_intersection(&lowered, &raised);
    Mask core = mask_intersection(&low, &narrow);
    mask_free(&low);
    mask_free(&raised);
    mask_free(&lowered);
    mask_free(&narrow);
    return core;
}

Mask mask_edge(const Mask *mask, int width)
{
    Mask core = find_core(mask, width), edge = mask_difference(mask, &core);
    mask_free(&core);
    return edge;
}

typedef struct {
    int *rows; /* of the edge's pixels in it, from the top */
    size_t count;
    size_t nearest; /* to the row last asked about */
} Column;

typedef struct {
    double x, height; /* of its lowest point */
    double from;      /* where it becomes the lowest of all */
} Parabola;

typedef struct {
    Rect box;
    Column *columns;    /* of the box */
    Parabola *envelope; /* from left to right */
    size_t parabolas;
} Target;

static Target target_create(const Mask *edge)
{
    Rect box = mask_box(edge);
    Target target = {box, xcalloc(box.width, sizeof(Column)), xcalloc(box.width, sizeof(Parabola))};
    for (const Run *run = edge->runs; run < edge->runs + edge->count; run++) {
        for (int x = run->start; x < run->end; x++) {
            Column *column = &target.columns[x - box.x];
            APPEND(column->rows, column->count) = run->y;
        }
    }
    return target;
}

static void target_free(Target *target)
{
    for (int i = 0; i < target->box.width; i++)
        free(target->columns[i].rows);
    free(target->columns);
    free(target->envelope);
}

/* Rows must be asked about from the top down. */
static double column_distance(Column *column, int y)
{
    const int *rows = column->rows;
    while (column->nearest + 1 < column->count &&
           rows[column->nearest + 1] - y < y - rows[column->nearest])
        column->nearest++;
    return abs(rows[column->nearest] - y);
}

static double crossing(Parabola left, Parabola right)
{
    return (left.x + right.x + (right.height - left.height) / (right.x - left.x)) / 2;
}

static void find_envelope(Target *target, int y)
{
    size_t count = 0;
    for (int i = 0; i < target->box.width; i++) {
        if (target->columns[i].count == 0)
            continue;
        double distance = column_distance(&target->columns[i], y);
        Parabola next = {target->box.x + i, distance * distance, -INFINITY};
        for (; count > 0; count--) {
            next.from = crossing(target->envelope[count - 1], next);
            if (next.from > target->envelope[count - 1].from)
                break;
        }
        target->envelope[count++] = next;
    }
    target->parabolas = count;
}

/* From each of the mask's pixels, in reading order, to the nearest of the edge's. To be freed. */
static double *measure_distances(const Mask *mask, const Mask *edge)
{
    Target target = target_create(edge);
    double *distances = xcalloc(mask_area(mask), sizeof *distances);
    size_t count = 0, lowest = 0;
    for (const Run *run = mask->runs; run < mask->runs + mask->count; run++) {
        if (run == mask->runs || run->y != run[-1].y) {
            find_envelope(&target, run->y);
            lowest = 0;
        }
        for (int x = run->start; x < run->end; x++) {
            while (lowest + 1 < target.parabolas && target.envelope[lowest + 1].from < x)
                lowest++;
            Parabola parabola = target.envelope[lowest];
            distances[count++] = sqrt((x - parabola.x) * (x - parabola.x) + parabola.height);
        }
    }
    target_free(&target);
    return distances;
}

static double directed_distance(const Mask *edge, const Mask *other)
{
    double *distances = measure_distances(edge, other);
    size_t count = mask_area(edge);
    sort_doubles(distances, count);
    double percentile = quantile(distances, count, 0.95);
    free(distances);
    return percentile;
}

double mask_hausdorff95(const Mask *a, const Mask *b)
{
    if (a->count == 0 || b->count == 0)
        return NAN;
    Mask edge_a = mask_edge(a, 1), edge_b = mask_edge(b, 1);
    double distance =
        fmax(directed_distance(&edge_a, &edge_b), directed_distance(&edge_b, &edge_a));
    mask_free(&edge_a);
    mask_free(&edge_b);
    return distance;
}

Point mask_innermost(const Mask *mask)
{
    Mask edge = mask_edge(mask, 1);
    double *distances = measure_distances(mask, &edge), farthest = -1;
    const double *distance = distances;
    Point innermost = {0};
    for (const Run *run = mask->runs; run < mask->runs + mask->count; run++) {
        for (int x = run->start; x < run->end; x++, distance++) {
            if (*distance > farthest) {
                farthest = *distance;
                innermost = (Point){x, run->y};
            }
        }
    }
    free(distances);
    mask_free(&edge);
    return innermost;
}
