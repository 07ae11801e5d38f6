/* Coordinates count from the top left corner of the upright picture. Pixel (x, y) is the square
 * from (x, y) to (x + 1, y + 1). */
#pragma once

#include <stdbool.h>
#include <stddef.h>

#include "base/numbers.h"

typedef struct {
    int x, y;
} Point;

typedef struct {
    int width, height;
} Size;

typedef struct {
    int x, y, width, height;
} Rect;

/* A rectangle whose edges may cut through pixels. */
typedef struct {
    float x, y, width, height;
} Window;

static inline size_t size_pixels(Size size)
{
    return (size_t)size.width * (size_t)size.height;
}

static inline bool size_equal(Size a, Size b)
{
    return a.width == b.width && a.height == b.height;
}

static inline Rect size_rect(Size size)
{
    return (Rect){0, 0, size.width, size.height};
}

static inline Size rect_size(Rect rect)
{
    return (Size){rect.width, rect.height};
}

static inline Window rect_window(Rect rect)
{
    return (Window){rect.x, rect.y, rect.width, rect.height};
}

static inline Rect point_rect(Point pixel)
{
    return (Rect){pixel.x, pixel.y, 1, 1};
}

static inline size_t rect_pixels(Rect rect)
{
    return size_pixels(rect_size(rect));
}

static inline bool rect_holds(Rect rect, Point pixel)
{
    return pixel.x >= rect.x && pixel.x < rect.x + rect.width && pixel.y >= rect.y &&
           pixel.y < rect.y + rect.height;
}

static inline Rect rect_grown(Rect rect, int margin)
{
    return (Rect){rect.x - margin, rect.y - margin, rect.width + 2 * margin,
                  rect.height + 2 * margin};
}

/* All zeros if they share no pixel. */
static inline Rect rect_intersection(Rect a, Rect b)
{
    int left = max_int(a.x, b.x), right = min_int(a.x + a.width, b.x + b.width);
    int top = max_int(a.y, b.y), bottom = min_int(a.y + a.height, b.y + b.height);
    return left < right && top < bottom ? (Rect){left, top, right - left, bottom - top} : (Rect){0};
}

/* The smallest that holds both. */
static inline Rect rect_union(Rect a, Rect b)
{
    int left = min_int(a.x, b.x), right = max_int(a.x + a.width, b.x + b.width);
    int top = min_int(a.y, b.y), bottom = max_int(a.y + a.height, b.y + b.height);
    return (Rect){left, top, right - left, bottom - top};
}
