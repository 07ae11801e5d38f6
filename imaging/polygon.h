/* The outer outline of a region. */
#pragma once

#include "imaging/mask.h"

typedef struct {
    Point *points;
    size_t count;
} Polygon;

/* Goes clockwise along the outer edges of the pixels of the mask's first region, so corners range
 * from (0, 0) to (width, height), and leaves out the points that lie within `tolerance` pixels of
 * what remains. There are at least three points unless the mask is empty. */
Polygon mask_polygon(const Mask *mask, float tolerance);

void polygon_free(Polygon *polygon);
