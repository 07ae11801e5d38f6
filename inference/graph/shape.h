/* Every tensor has four axes, stored with the channels innermost (NHWC). Unused axes have size 1.
 * Convolution weights read the same four as [height, width, input channel, output channel]. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

typedef struct {
    int n, h, w, c;
} Shape;

static inline size_t shape_pixels(Shape shape)
{
    return (size_t)shape.n * shape.h * shape.w;
}

static inline size_t shape_size(Shape shape)
{
    return shape_pixels(shape) * shape.c;
}

static inline bool shape_equal(Shape a, Shape b)
{
    return a.n == b.n && a.h == b.h && a.w == b.w && a.c == b.c;
}

static inline size_t shape_offset(Shape shape, int n, int y, int x, int c)
{
    return (((size_t)n * shape.h + y) * shape.w + x) * shape.c + c;
}

/* The inverse of shape_offset: a position, in the form of a shape. */
static inline Shape shape_position(Shape shape, size_t offset)
{
    size_t pixel = offset / shape.c, row = pixel / shape.w;
    return (Shape){(int)(row / shape.h), (int)(row % shape.h), (int)(pixel % shape.w),
                   (int)(offset % shape.c)};
}

/* The offset of a position in a tensor that repeats along its axes of size 1. */
static inline size_t shape_broadcast_offset(Shape shape, Shape at)
{
    return shape_offset(shape, shape.n > 1 ? at.n : 0, shape.h > 1 ? at.h : 0,
                        shape.w > 1 ? at.w : 0, shape.c > 1 ? at.c : 0);
}

/* The shape that two tensors broadcast to, or one with an axis of 0 if they cannot. */
static inline int axis_broadcast(int a, int b)
{
    return a == b || b == 1 ? a : a == 1 ? b : 0;
}

static inline Shape shape_broadcast(Shape a, Shape b)
{
    return (Shape){axis_broadcast(a.n, b.n), axis_broadcast(a.h, b.h), axis_broadcast(a.w, b.w),
                   axis_broadcast(a.c, b.c)};
}
