#include "datasets/render/camera.h"

static const float CLEARANCE = 4.5f;

/* Part of the way from the centre line to the wall, as far as the clearance allows. */
static Vector choose_position(const Colon *colon, const Mesh *wall, Random *random)
{
    Vector centre = colon_centre(colon, 0);
    Vector edge = colon_wall(colon, 0, random_angle(random)).position;
    float share = random_uniform(random, 0.15f, 0.75f);
    while (share > 0.05f && mesh_distance(wall, blend(centre, edge, share)) < CLEARANCE)
        share *= 0.6f;
    return blend(centre, edge, share);
}

static Vector choose_target(const Colon *colon, Random *random)
{
    float view = random_uniform(random, 0, 1);
    bool down_the_lumen = view < 0.17f, oblique = view < 0.62f;
    if (down_the_lumen)
        return colon_centre(colon, 40) + random_vector(random, 13);
    float along = oblique ? random_uniform(random, 14, 34) : random_uniform(random, 4, 17);
    return colon_wall(colon, along, random_angle(random)).position;
}

Camera camera_random(const Colon *colon, const Mesh *wall, int size, Random *random)
{
    Camera camera = {.position = choose_position(colon, wall, random)};
    camera.forward = unit(choose_target(colon, random) - camera.position);
    camera.right = unit(cross(random_vector(random, 1), camera.forward));
    camera.down = cross(camera.forward, camera.right);

    camera.distortion = random_uniform(random, 0.3f, 1);
    Vector corner = heading(random_uniform(random, 48, 74) * DEGREE);
    float corner_radius = corner[1] / (corner[0] + camera.distortion);
    /* Real frames are wider than tall, and reach a network squeezed into a square. */
    float aspect = random_uniform(random, 1, 1.25f);
    float half = (float)size / 2, focal = half * hypotf(aspect, 1) / corner_radius;
    camera.focal = (Vector){focal / aspect, focal};
    camera.centre = (Vector){half - 0.5f, half - 0.5f};
    return camera;
}

Vector camera_project(const Camera *camera, Vector point)
{
    Vector ray = point - camera->position;
    float distance = length(ray), depth = dot(ray, camera->forward);
    if (depth <= -0.15f * distance)
        return (Vector){0};
    Vector across = {dot(ray, camera->right), dot(ray, camera->down)};
    Vector pixel =
        camera->centre + camera->focal * across / (depth + camera->distortion * distance);
    pixel[2] = 1 / distance;
    return pixel;
}
