/* Where the endoscope is, and its wide lens. */
#pragma once

#include "datasets/render/colon.h"

typedef struct {
    Vector position, right, down, forward;
    float distortion;     /* 0 for a pinhole, 1 for a stereographic fish-eye */
    Vector focal, centre; /* in pixels, across and down */
} Camera;

/* Looks down the lumen, along the wall or at it, from a place that is clear of it. */
Camera camera_random(const Colon *colon, const Mesh *wall, int size, Random *random);

/* The pixel's column and row, and the inverse of the distance: 0 for a point behind the lens. */
Vector camera_project(const Camera *camera, Vector point);

/* The distance along the optical axis. */
static inline float camera_depth(const Camera *camera, Vector point)
{
    return dot(point - camera->position, camera->forward);
}

/* About how wide a pixel is at this distance. */
static inline float camera_pixel_width(const Camera *camera, float distance)
{
    return distance * (1 + camera->distortion) / camera->focal[1];
}
