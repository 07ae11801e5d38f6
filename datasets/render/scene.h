/* A random stretch of bowel, seen from a random place. */
#pragma once

#include "datasets/render/raster.h"
#include "datasets/render/tissue.h"

enum {
    MAX_POLYPS = 3,
    MAX_STOOLS = 3,
    MAX_SURFACES = 1 + MAX_POLYPS + MAX_STOOLS,
};

typedef struct {
    Colon colon;
    Mucosa mucosa;
    Camera camera;
    Raster raster;
    Tint tints[MAX_SURFACES]; /* by a hit's surface; the wall is the first */
    int surface_count;
} Scene;

void scene_compose(Scene *scene, const Textures *textures, int size, Random *random, Arena *arena);

static inline bool scene_is_polyp(const Scene *scene, const Hit *hit)
{
    return hit->point.body > 0.5f && !scene->tints[hit->surface].is_stool;
}
