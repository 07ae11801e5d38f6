/* Charts, as SVG within a page. */
#pragma once

#include "base/buffer.h"

/* From values to a drawing's coordinates. */
typedef struct {
    double low, high, step; /* of the ticks */
    double from, to;        /* where `low` and `high` are drawn */
} Axis;

/* Round ticks that cover the range, which may be empty. */
Axis axis_covering(double least, double most, double from, double to);

static inline double axis_place(Axis axis, double value)
{
    return axis.from + (axis.to - axis.from) * (value - axis.low) / (axis.high - axis.low);
}

/* A vertical line from `top` to `bottom` at each tick, with its value beneath. */
void axis_draw_across(Buffer *page, Axis axis, double top, double bottom);

typedef struct {
    double x, y;
} Vertex;

typedef struct {
    size_t arm; /* gives its colour */
    Vertex *vertices;
    size_t count;
} Line;

/* A zeroed list of lines is empty and ready. */
typedef struct {
    const char *title, *x_label;
    Line *lines;
    size_t count;
} Chart;

/* Starts a line. Points are added to the latest one, and passed over if `y` is NaN. */
void chart_add_line(Chart *chart, size_t arm);
void chart_add_point(Chart *chart, double x, double y);

/* Draws it as a figure, unless it has no points, and frees it. */
void chart_finish(Chart *chart, Buffer *page);
