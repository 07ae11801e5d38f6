/* What stands on the wall: polyps, and the lumps of stool that must not be taken for them.
 *
 * A growth is a profile turned about an axis: a head, a stalk (often of no length) and a foot that
 * flares out into the wall. Its lower parts follow the wall, so that it can lie across a fold. */
#pragma once

#include "datasets/render/camera.h"

typedef enum {
    GROWTH_SESSILE,
    GROWTH_PEDUNCULATED,
    GROWTH_FLAT,
    GROWTH_LOBULATED,
    GROWTH_STOOL,
} GrowthKind;

typedef struct {
    float low, high;
} Range;

/* One of the kinds that are polyps. */
GrowthKind growth_random_polyp(Random *random);

/* As large as it can be without filling the bowel, cutting into a fold or touching the lens. The
 * mesh is zeroed if that is below the range. */
Mesh growth_mesh(GrowthKind kind, Range radius, const Vertex *site, const Colon *colon,
                 const Camera *camera, Random *random, Arena *arena);
