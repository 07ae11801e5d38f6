/* Coordinates count from the top left corner of the upright picture. Pixel (x, y) is the square
 * from (x, y) to (x + 1, y + 1). */
#pragma once

#include <stdbool.h>
#include <stddef.h>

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
