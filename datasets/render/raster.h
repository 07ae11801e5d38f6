/* What each pixel sees. Vertices go through the distorting lens and the edges between them stay
 * straight, which is close enough for triangles a few pixels wide. The picture, the mask and the
 * depth are all read from this one record, so they cannot disagree. */
#pragma once

#include "datasets/render/camera.h"

typedef struct {
    Vertex point;
    float nearness; /* the inverse of the distance */
    int surface;    /* the number that its mesh was drawn with */
} Hit;

typedef struct {
    int size;
    Hit *hits; /* row by row */
} Raster;

Raster raster_create(int size, Arena *arena);

/* Keeps the parts of the mesh that are nearer than what was drawn before. */
void raster_draw(Raster *raster, const Camera *camera, const Mesh *mesh, int surface);
