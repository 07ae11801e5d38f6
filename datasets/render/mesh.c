#include "datasets/render/mesh.h"

Mesh mesh_create(int rings, int spokes, Arena *arena)
{
    return (Mesh){rings, spokes, arena_alloc(arena, sizeof(Vertex) * rings * spokes)};
}

void mesh_compute_normals(Mesh *mesh)
{
    int distinct = mesh->spokes - 1;
    for (int ring = 0; ring < mesh->rings; ring++) {
        const Vertex *before = mesh_vertex(mesh, max_int(ring - 1, 0), 0);
        const Vertex *after = mesh_vertex(mesh, min_int(ring + 1, mesh->rings - 1), 0);
        Vertex *here = mesh_vertex(mesh, ring, 0);
        for (int spoke = 0; spoke < distinct; spoke++) {
            int previous = (spoke > 0 ? spoke : distinct) - 1;
            here[spoke].normal = unit(cross(after[spoke].position - before[spoke].position,
                                            here[spoke + 1].position - here[previous].position));
        }
        here[distinct].normal = here[0].normal;
    }
}

float mesh_distance(const Mesh *mesh, Vector point)
{
    float nearest = INFINITY;
    for (int i = 0; i < mesh->rings * mesh->spokes; i++) {
        Vector offset = mesh->vertices[i].position - point;
        nearest = min_float(nearest, dot(offset, offset));
    }
    return sqrtf(nearest);
}

Vertex vertex_between(const Vertex *const corners[3], Vector weights)
{
    Vertex sum = {0};
    for (int i = 0; i < 3; i++) {
        sum.position += weights[i] * corners[i]->position;
        sum.normal += weights[i] * corners[i]->normal;
        sum.along += weights[i] * corners[i]->along;
        sum.around += weights[i] * corners[i]->around;
        sum.crest += weights[i] * corners[i]->crest;
        sum.fluid += weights[i] * corners[i]->fluid;
        sum.body += weights[i] * corners[i]->body;
        sum.head += weights[i] * corners[i]->head;
        sum.furrow += weights[i] * corners[i]->furrow;
    }
    sum.normal = unit(sum.normal);
    return sum;
}
