/* The bowel: a tube whose radius is a function of the distance `along` its bent centre line and the
 * angle `around` it. It is closed at both ends, so every ray meets it. The camera is at along = 0.
 */
#pragma once

#include "datasets/render/mesh.h"
#include "datasets/render/textures.h"

enum {
    MAX_FOLDS = 40
};

/* A haustral fold: a crescent or a ring that stands in from the wall. */
typedef struct {
    float along, width;
    float height;   /* as a share of the radius */
    float crescent; /* 0 for an even ring; from 1 on, it fades out on the far side */
    Vector side;    /* where it is tallest */
    Vector tilt;    /* how far it strays along the tube on each side */
} Fold;

typedef struct {
    Vector noise_offset;
    const Textures *textures;
    float radius, end;
    float curvature, sway;
    float triangularity, flattening, section_angle, twist;
    float lumps, wrinkles, pleats; /* heights of the relief, from coarse to fine, and lengthwise */
    float narrowing, narrowest_at; /* a stretch that has collapsed */
    float pool_level;              /* from the centre line, towards `down` */
    int fold_count;
    Vector down;
    Fold folds[MAX_FOLDS];
} Colon;

Colon colon_random(const Textures *textures, Random *random);

Vector colon_centre(const Colon *colon, float along);

/* All but the normal. */
Vertex colon_wall(const Colon *colon, float along, float around);

Mesh colon_mesh(const Colon *colon, Arena *arena);
