/* The renderer's geometry: depth against shapes whose answer is known, and scenes without holes. */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

#include "datasets/render/scene.h"

enum {
    SIZE = 47,
    SCENES = 40,
};

/* A disc that faces the camera below. */
static Mesh disc(float depth, float radius, Arena *arena)
{
    Mesh mesh = mesh_create(60, 121, arena);
    for (int ring = 0; ring < mesh.rings; ring++) {
        for (int spoke = 0; spoke < mesh.spokes; spoke++) {
            float reach = radius * (float)ring / (float)(mesh.rings - 1);
            mesh_vertex(&mesh, ring, spoke)->position =
                reach * heading(mesh_spoke_angle(&mesh, spoke)) + (Vector){0, 0, depth};
        }
    }
    return mesh;
}

static void each_pixel_sees_the_nearest_surface_on_its_ray(void **state)
{
    (void)state;
    const Camera camera = {
        .right = {1, 0, 0},
        .down = {0, 1, 0},
        .forward = {0, 0, 1},
        .distortion = 1,
        .focal = {60, 60},
        .centre = {23, 23},
    };
    const float depths[] = {40, 10, 25}, radii[] = {90, 4, 60};
    Arena arena = {0};
    Raster raster = raster_create(SIZE, &arena);
    for (int i = 0; i < 3; i++) {
        Mesh mesh = disc(depths[i], radii[i], &arena);
        raster_draw(&raster, &camera, &mesh, i);
    }

    for (int y = 0; y < SIZE; y++) {
        for (int x = 0; x < SIZE; x++) {
            /* A stereographic lens puts a ray at the tangent of half its angle. */
            Vector offset = (Vector){x, y} - camera.centre;
            float slope = tanf(2 * atanf(length(offset) / camera.focal[0]));
            int nearest = slope * depths[1] < radii[1] ? 1 : 2;
            Vector expected = depths[nearest] * (slope * unit(offset) + camera.forward);

            const Hit *hit = &raster.hits[y * SIZE + x];
            float depth = camera_depth(&camera, hit->point.position);
            assert_int_equal(hit->surface, nearest);
            assert_true(length(hit->point.position - expected) < 0.05f);
            assert_true(fabsf(depth - depths[nearest]) < 1e-3f);
        }
    }
    arena_free(&arena);
}

static void scenes_are_seen_from_inside_and_have_no_holes(void **state)
{
    (void)state;
    Textures *textures = textures_create();
    for (int i = 0; i < SCENES; i++) {
        Arena arena = {0};
        Random random = {random_derive(1, i)};
        Scene scene;
        scene_compose(&scene, textures, SIZE, &random, &arena);
        int from_behind = 0;
        for (int pixel = 0; pixel < SIZE * SIZE; pixel++) {
            const Hit *hit = &scene.raster.hits[pixel];
            assert_true(hit->nearness > 0);
            assert_true(camera_depth(&scene.camera, hit->point.position) > 0);
            assert_false(hit->surface == 0 && scene_is_polyp(&scene, hit));
            Vector to_lens = unit(scene.camera.position - hit->point.position);
            from_behind += dot(hit->point.normal, to_lens) < 0;
        }
        assert_true(from_behind < SIZE * SIZE / 20);
        arena_free(&arena);
    }
    free(textures);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(each_pixel_sees_the_nearest_surface_on_its_ray),
        cmocka_unit_test(scenes_are_seen_from_inside_and_have_no_holes),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
