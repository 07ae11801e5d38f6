#include "datasets/render/raster.h"

/* Triangles overlap by this share of themselves, so that rounding opens no crack between them. */
static const float OVERLAP = 1e-3f;

typedef struct {
    Raster *raster;
    const Mesh *mesh;
    const Vector *projected; /* each of its vertices */
    int surface;
} Drawing;

Raster raster_create(int size, Arena *arena)
{
    return (Raster){size, arena_alloc(arena, sizeof(Hit) * size * size)};
}

static float least(Vector values)
{
    return min_float(min_float(values[0], values[1]), values[2]);
}

static float greatest(Vector values)
{
    return max_float(max_float(values[0], values[1]), values[2]);
}

static void draw_triangle(const Drawing *drawing, int first, int second, int third)
{
    Vector a = drawing->projected[first], b = drawing->projected[second];
    Vector c = drawing->projected[third];
    Vector xs = {a[0], b[0], c[0]}, ys = {a[1], b[1], c[1]}, nearnesses = {a[2], b[2], c[2]};
    if (least(nearnesses) == 0)
        return;
    int size = drawing->raster->size;
    int left = max_int(-floor_int(-least(xs)), 0),
        right = min_int(floor_int(greatest(xs)), size - 1);
    int top = max_int(-floor_int(-least(ys)), 0),
        bottom = min_int(floor_int(greatest(ys)), size - 1);
    float area = cross(b - a, c - a)[2];
    if (left > right || top > bottom || area == 0)
        return;

    const Vertex *vertices = drawing->mesh->vertices;
    const Vertex *corners[] = {&vertices[first], &vertices[second], &vertices[third]};
    for (int y = top; y <= bottom; y++) {
        for (int x = left; x <= right; x++) {
            Vector weights = cross(xs - (float)x, ys - (float)y) / area;
            if (least(weights) < -OVERLAP)
                continue;
            float nearness = dot(weights, nearnesses);
            Hit *hit = &drawing->raster->hits[y * size + x];
            if (nearness > hit->nearness)
                *hit = (Hit){vertex_between(corners, weights * nearnesses / nearness), nearness,
                             drawing->surface};
        }
    }
}

/* Split along the diagonal that bends less: the other would cut teeth into a slanting ridge. */
static void draw_quad(const Drawing *drawing, int here)
{
    const Vertex *vertices = drawing->mesh->vertices;
    int beyond = here + drawing->mesh->spokes;
    if (dot(vertices[here].normal, vertices[beyond + 1].normal) >
        dot(vertices[here + 1].normal, vertices[beyond].normal)) {
        draw_triangle(drawing, here, here + 1, beyond + 1);
        draw_triangle(drawing, here, beyond + 1, beyond);
    } else {
        draw_triangle(drawing, here, here + 1, beyond);
        draw_triangle(drawing, here + 1, beyond + 1, beyond);
    }
}

void raster_draw(Raster *raster, const Camera *camera, const Mesh *mesh, int surface)
{
    int count = mesh->rings * mesh->spokes;
    Vector *projected = xreallocarray(NULL, count, sizeof *projected);
    for (int i = 0; i < count; i++)
        projected[i] = camera_project(camera, mesh->vertices[i].position);

    Drawing drawing = {raster, mesh, projected, surface};
    for (int ring = 0; ring + 1 < mesh->rings; ring++)
        for (int spoke = 0; spoke + 1 < mesh->spokes; spoke++)
            draw_quad(&drawing, ring * mesh->spokes + spoke);
    free(projected);
}
