/* Masks of the shapes that annotators draw. They may reach past the frame. On failure there is
 * nothing to free. */
#pragma once

#include "base/error.h"
#include "imaging/mask.h"

/* In pixels, as imaging/geometry.h counts them. */
typedef struct {
    double x, y;
} Corner;

/* Gives the very pixels that pycocotools gives, as do the tools' own mask exports. */
bool fill_polygon(const Corner *corners, size_t count, Size size, Mask *mask, Error *error);

/* A box, or the ellipse within it, turned clockwise about a point. */
typedef struct {
    Corner top_left, bottom_right;
    bool is_ellipse;
    double degrees;
    Corner pivot;
} Figure;

bool fill_figure(const Figure *figure, Size size, Mask *mask, Error *error);
