/* Every surface is a stack of rings, joined by triangles. Lengths are in millimetres. */
#pragma once

#include "base/arena.h"
#include "datasets/render/vector.h"

typedef struct {
    Vector position, normal;
    float along, around; /* the place on the wall, or the one beneath a growth: see colon.h */
    float crest;         /* 1 on the edge of a tall fold */
    float fluid;         /* the depth of the pool whose surface this is */
    float body;          /* above a half on a growth, below it where that merges into the wall */
    float head;          /* the same, but without the stalk */
    float furrow;        /* 1 between two lobes */
} Vertex;

typedef struct {
    int rings, spokes; /* a ring's last vertex repeats its first, a turn later */
    Vertex *vertices;
} Mesh;

Mesh mesh_create(int rings, int spokes, Arena *arena);

static inline Vertex *mesh_vertex(const Mesh *mesh, int ring, int spoke)
{
    return &mesh->vertices[ring * mesh->spokes + spoke];
}

static inline float mesh_spoke_angle(const Mesh *mesh, int spoke)
{
    return TURN * (float)spoke / (float)(mesh->spokes - 1);
}

/* Sets each normal to the direction of the next ring crossed with that of the next spoke. */
void mesh_compute_normals(Mesh *mesh);

/* The distance to the nearest vertex. */
float mesh_distance(const Mesh *mesh, Vector point);

/* The point within a triangle that has these weights, which add up to 1. */
Vertex vertex_between(const Vertex *const corners[3], Vector weights);
