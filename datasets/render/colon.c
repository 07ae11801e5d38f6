#include "datasets/render/colon.h"

enum {
    RINGS = 250,
    SPOKES = 217,
    RINGS_BEHIND = 56, /* of the camera */
};

static const float START = -45, CAP_LENGTH = 22, FOLD_REACH = 26, NO_POOL = 1000;

static void add_folds(Colon *colon, Random *random)
{
    float spacing = random_scale(random, 8, 22);
    float height = random_uniform(random, 0.2f, 0.52f);
    float width = random_scale(random, 1.4f, 4);
    float tilt = random_uniform(random, 1, 5.5f);
    float side = random_angle(random);
    float along = START + random_uniform(random, 0, spacing);
    while (along < colon->end && colon->fold_count < MAX_FOLDS) {
        Fold *fold = &colon->folds[colon->fold_count++];
        fold->along = along;
        /* Far rings lie far apart, and would give a thin fold a jagged edge. */
        fold->width =
            max_float(width * random_uniform(random, 0.75f, 1.4f), 1.5f + fabsf(along) / 35);
        fold->height = height * random_uniform(random, 0.5f, 1.3f);
        fold->crescent = random_uniform(random, 0.3f, 1.6f);
        fold->side = heading(side);
        fold->tilt = random_vector(random, tilt);
        side += random_uniform(random, 1.2f, 3);
        along += spacing * random_uniform(random, 0.5f, 1.4f);
    }
}

Colon colon_random(const Textures *textures, Random *random)
{
    Colon colon = {.textures = textures, .noise_offset = random_vector(random, NOISE_SIDE)};
    bool collapsed = random_chance(random, 0.42f);
    colon.radius = collapsed ? random_uniform(random, 13, 20) : random_uniform(random, 17, 28);
    colon.end = random_uniform(random, 75, 160);
    colon.curvature = random_scale(random, 1.0f / 150, 1.0f / 40);
    colon.sway = random_uniform(random, -9, 9);
    colon.triangularity = random_sometimes(random, 0.55f, 0.04f, 0.15f);
    colon.flattening = random_uniform(random, 0, collapsed ? 0.28f : 0.14f);
    colon.section_angle = random_angle(random);
    colon.twist = random_uniform(random, -0.015f, 0.015f);
    colon.lumps = random_uniform(random, 0.08f, collapsed ? 0.3f : 0.2f);
    colon.wrinkles = random_scale(random, 0.014f, collapsed ? 0.1f : 0.05f);
    colon.pleats = random_sometimes(random, collapsed ? 0.7f : 0.3f, 0.03f, 0.12f);
    colon.narrowing = random_sometimes(random, collapsed ? 0.8f : 0.3f, 0.3f, 0.8f);
    colon.narrowest_at = random_uniform(random, 35, 80);
    colon.down = heading(random_angle(random));
    colon.pool_level = NO_POOL;
    if (random_chance(random, 0.14f))
        colon.pool_level = colon.radius * random_uniform(random, 0.68f, 0.95f);
    add_folds(&colon, random);
    return colon;
}

/* From a place in the cross-section to a place in space. The centre line is an arc that sways. */
static Vector bend(const Colon *colon, float along, Vector offset)
{
    Vector turn = heading(along * colon->curvature);
    float bend_radius = 1 / colon->curvature, arm = bend_radius - offset[0];
    float sway = colon->sway * sinf(along / 30);
    return (Vector){bend_radius - arm * turn[0], offset[1] + sway, arm * turn[1]};
}

Vector colon_centre(const Colon *colon, float along)
{
    return bend(colon, along, (Vector){0});
}

/* The share of the radius that the folds leave. Each has a thin edge on a broad base. */
static float fold_opening(const Colon *colon, float along, Vector outward, float *crest)
{
    float opening = 1;
    for (int i = 0; i < colon->fold_count; i++) {
        const Fold *fold = &colon->folds[i];
        if (fabsf(along - fold->along) > FOLD_REACH)
            continue;
        float distance = along - fold->along - dot(fold->tilt, outward);
        float edge = 1 / square(1 + 0.5f * square(distance / fold->width));
        float base = ramp(14, 0, fabsf(distance));
        float remoteness = 0.5f - 0.5f * dot(fold->side, outward);
        float height = fold->height * ramp(1, 0, fold->crescent * remoteness);
        opening *= 1 - height * mix(edge, base, 0.2f);
        *crest = max_float(*crest, edge * min_float(5 * height, 1));
    }
    return opening;
}

/* The share of the radius that the tube's outline leaves: its section, its waist and its ends. */
static float outline(const Colon *colon, float along, float around)
{
    float cosine = cosf(around + colon->section_angle + colon->twist * along);
    float section = 1 + colon->flattening * (2 * square(cosine) - 1) +
                    colon->triangularity * cosine * (4 * square(cosine) - 3);
    float waist = 1 - colon->narrowing * ramp(32, 0, fabsf(along - colon->narrowest_at));
    float inside = clamp_float(min_float(along - START, colon->end - along) / CAP_LENGTH, 0, 1);
    return section * waist * sqrtf(inside * (2 - inside));
}

/* A rounded V: it turns the places where a noise crosses zero into grooves. */
static float crease(float noise)
{
    return sqrtf(square(noise) + 0.02f);
}

static Vector noise_at(const Colon *colon, Vector point)
{
    return textures_noise(colon->textures, point + colon->noise_offset);
}

Vertex colon_wall(const Colon *colon, float along, float around)
{
    Vertex vertex = {.along = along, .around = around};
    Vector outward = heading(around);
    Vector straight = colon->radius * outward + (Vector){0, 0, along};
    Vector coarse = noise_at(colon, straight / 19);
    Vector fine = noise_at(colon, straight * (Vector){0.06f, 0.06f, 0.17f} + 0.6f * coarse);
    float relief = 1 + colon->lumps * coarse[0] + colon->wrinkles * (0.8f - 2 * crease(fine[0]));
    if (colon->pleats > 0) {
        float pleat = noise_at(colon, straight * (Vector){0.12f, 0.12f, 0.035f} + 0.4f * coarse)[3];
        relief += colon->pleats * (0.6f - 2 * crease(pleat));
    }

    float wavy_along = along + 4 * coarse[1] + 0.5f * fine[1];
    float radius = colon->radius * relief * outline(colon, along, around) *
                   fold_opening(colon, wavy_along, outward, &vertex.crest);
    float sunk = radius * dot(outward, colon->down);
    if (sunk > colon->pool_level) {
        vertex.fluid = sunk - colon->pool_level;
        radius *= colon->pool_level / sunk;
    }
    vertex.position = bend(colon, along, radius * outward);
    return vertex;
}

/* Rings crowd near the camera, where the wall covers the most pixels. */
static float ring_along(const Colon *colon, int ring)
{
    bool behind = ring < RINGS_BEHIND;
    float share =
        (float)(ring - RINGS_BEHIND) / (behind ? -RINGS_BEHIND : RINGS - 1 - RINGS_BEHIND);
    return (behind ? START : colon->end) * share * mix(1, square(share), 0.5f);
}

Mesh colon_mesh(const Colon *colon, Arena *arena)
{
    Mesh mesh = mesh_create(RINGS, SPOKES, arena);
    for (int ring = 0; ring < RINGS; ring++) {
        float along = ring_along(colon, ring);
        for (int spoke = 0; spoke < SPOKES; spoke++)
            *mesh_vertex(&mesh, ring, spoke) =
                colon_wall(colon, along, mesh_spoke_angle(&mesh, spoke));
    }
    mesh_compute_normals(&mesh);
    return mesh;
}
