#include "datasets/render/growth.h"

enum {
    HEAD_RINGS = 40,
    STALK_RINGS = 10,
    FOOT_RINGS = 12,
    RINGS = HEAD_RINGS + STALK_RINGS + FOOT_RINGS,
    SPOKES = 73,
    MAX_LOBES = 50,
    RIM_PROBES = 12,
    WALK_STRIDES = 5,
};

static const float SMALLEST_RADIUS = 0.8f, LENS_CLEARANCE = 3.5f, LEAST_WRAP = 42 * DEGREE;
static const float FOOT_BURIAL = 0.1f, FOOT_FLARE = 0.45f, WIDEST_FLARE = 1.8f;

/* Lengths are in radii of the head. */
typedef struct {
    float share;   /* of all polyps */
    float largest; /* the head's radius over the bowel's */
    Range height;  /* of the head above its equator */
    Range wrap;    /* degrees from the top to the neck: past 90 the head overhangs */
    Range merging; /* degrees less on one side, where the head slopes into the wall */
    Range stalk, lobes, lobe_height, irregularity;
} Habit;

static const Habit HABITS[] = {
    [GROWTH_SESSILE] = {.share = 0.44f,
                        .largest = 0.7f,
                        .height = {0.55f, 1.05f},
                        .wrap = {70, 118},
                        .merging = {5, 55},
                        .lobes = {4, 14},
                        .lobe_height = {0, 0.1f},
                        .irregularity = {0.06f, 0.24f}},
    [GROWTH_PEDUNCULATED] = {.share = 0.16f,
                             .largest = 0.42f,
                             .height = {0.8f, 1.1f},
                             .wrap = {140, 155},
                             .stalk = {0.25f, 1.25f},
                             .lobes = {6, 30},
                             .lobe_height = {0, 0.16f},
                             .irregularity = {0.08f, 0.22f}},
    [GROWTH_FLAT] = {.share = 0.18f,
                     .largest = 0.42f,
                     .height = {0.28f, 0.5f},
                     .wrap = {72, 98},
                     .merging = {5, 40},
                     .lobes = {8, MAX_LOBES},
                     .lobe_height = {0, 0.14f},
                     .irregularity = {0.14f, 0.34f}},
    [GROWTH_LOBULATED] = {.share = 0.22f,
                          .largest = 0.65f,
                          .height = {0.5f, 0.95f},
                          .wrap = {80, 125},
                          .merging = {0, 40},
                          .lobes = {5, 34},
                          .lobe_height = {0.12f, 0.28f},
                          .irregularity = {0.2f, 0.45f}},
    [GROWTH_STOOL] = {.largest = 0.3f,
                      .height = {0.15f, 0.6f},
                      .wrap = {70, 105},
                      .lobes = {5, 20},
                      .lobe_height = {0, 0.18f},
                      .irregularity = {0.4f, 0.7f}},
};

typedef struct {
    const Colon *colon;
    const Vertex *site;
    Vector up, ahead, aside; /* the axis, and the wall's two directions at the site */
    Vector lean, stretch, noise_offset;
    float merging, merging_side;
    float radius, height, wrap, stalk, foot, lobe_height, irregularity;
    Vector lobes[MAX_LOBES]; /* directions from the middle of the head */
    int lobe_count;
} Growth;

static float random_in(Random *random, Range range)
{
    return random_uniform(random, range.low, range.high);
}

GrowthKind growth_random_polyp(Random *random)
{
    float left = random_uniform(random, 0, 1);
    GrowthKind kind = GROWTH_SESSILE;
    for (; kind < GROWTH_LOBULATED && left >= HABITS[kind].share; kind++)
        left -= HABITS[kind].share;
    return kind;
}

static void choose_shape(Growth *growth, const Habit *habit, Random *random)
{
    growth->height = random_in(random, habit->height);
    growth->wrap = random_in(random, habit->wrap) * DEGREE;
    growth->merging = random_in(random, habit->merging) * DEGREE;
    growth->merging_side = random_angle(random);
    growth->stalk = random_in(random, habit->stalk);
    growth->foot = growth->height * random_uniform(random, 0.14f, 0.45f);
    growth->lobe_height = random_in(random, habit->lobe_height);
    growth->irregularity = random_in(random, habit->irregularity);
    growth->lean = random_vector(random, growth->stalk > 0 ? 0.6f : 0.2f);
    /* Most without a stalk are longer around the bowel, the way that the folds run. */
    float elongation = random_scale(random, 0.85f, growth->stalk > 0 ? 1.15f : 1.42f);
    growth->stretch = (Vector){1 / elongation, elongation, 1};
    growth->noise_offset = random_vector(random, NOISE_SIDE);
    growth->lobe_count = (int)random_in(random, habit->lobes);
    for (int i = 0; i < growth->lobe_count; i++)
        growth->lobes[i] = unit(random_vector(random, 1));
}

static void choose_axes(Growth *growth)
{
    const Vertex *site = growth->site;
    Vector centre = colon_centre(growth->colon, site->along);
    Vector onward = colon_centre(growth->colon, site->along + 1) - centre;
    Vector inward = unit(centre - site->position);
    /* A small growth stands on the slope beneath it; a large one spans several. */
    growth->up = unit(blend(site->normal, inward, 0.15f + 0.6f * ramp(2, 10, growth->radius)));
    growth->aside = unit(cross(growth->up, onward));
    growth->ahead = cross(growth->aside, growth->up);
}

/* From (ahead, aside, up) in radii to a place in space, as if the wall were flat. */
static Vector stand(const Growth *growth, Vector local)
{
    Vector leaning = local + growth->lean * local[2];
    Vector offset = leaning[0] * growth->ahead + leaning[1] * growth->aside + local[2] * growth->up;
    return growth->site->position + growth->radius * offset;
}

static float head_elevation(const Growth *growth)
{
    return growth->foot + growth->stalk - growth->height * cosf(growth->wrap);
}

/* 0 on top of a lobe and 1 in the furrow between two. */
static float furrow_at(const Growth *growth, Vector direction)
{
    float nearest = -1, second = -1;
    for (int i = 0; i < growth->lobe_count; i++) {
        float closeness = dot(direction, growth->lobes[i]);
        second = max_float(second, min_float(nearest, closeness));
        nearest = max_float(nearest, closeness);
    }
    float ratio = (1.001f - nearest) / (1.001f - second);
    return ramp(-0.3f, 1.1f, ratio);
}

/* How far down the foot a ring is: 0 where it begins and 1 at its rim. */
static float foot_share(const Growth *growth, int ring)
{
    int first = HEAD_RINGS + (growth->stalk > 0 ? STALK_RINGS : 0);
    return (float)(ring - first) / (float)(RINGS - 1 - first);
}

static float wrap_at(const Growth *growth, float angle)
{
    float wrap =
        growth->wrap - growth->merging * ramp(-0.7f, 0.9f, cosf(angle - growth->merging_side));
    return max_float(wrap, LEAST_WRAP);
}

/* The plain profile's point on a ring: its distance from the axis, and its height. A head that
 * wraps less keeps its top, and stands on a taller, gentler foot. */
static Vector profile(const Growth *growth, int ring, float wrap)
{
    if (ring < HEAD_RINGS) {
        Vector polar = heading(wrap * ((float)ring + 0.01f) / HEAD_RINGS);
        return (Vector){polar[1], head_elevation(growth) + growth->height * polar[0]};
    }
    Vector ankle = {sinf(wrap),
                    head_elevation(growth) + growth->height * cosf(wrap) - growth->stalk};
    float share = foot_share(growth, ring);
    if (growth->stalk > 0) {
        /* A stalk is wall that the head has drawn out, so it widens towards the bottom. */
        float descent = min_float((float)(ring - HEAD_RINGS) / STALK_RINGS, 1);
        ankle += growth->stalk * (Vector){descent * (0.5f * descent - 0.25f), 1 - descent};
    }
    if (share < 0)
        return ankle;

    /* A parabola that leaves in the direction of what is above it, and lands flat. */
    float spread = growth->stalk > 0 ? 0.7f : 1 / (growth->height * tanf(wrap));
    Vector heel = {ankle[0] + ankle[1] * spread, 0};
    float flare = min_float(FOOT_FLARE, WIDEST_FLARE / growth->radius);
    Vector toe = heel + (Vector){flare, -FOOT_BURIAL / growth->radius};
    return blend(blend(ankle, heel, share), blend(heel, toe, share), share);
}

static Vertex wall_at(const Growth *growth, Vector offset)
{
    const Vertex *site = growth->site;
    return colon_wall(growth->colon, site->along + offset[0], site->around + offset[1]);
}

/* Where a walk over the wall ends that has the direction and the length of `local`. It goes up and
 * down folds: a straight measure would let the foot leap from one to the next. */
static Vertex wall_beneath(const Growth *growth, Vector local)
{
    const Vertex *site = growth->site;
    Vector way = growth->radius * (Vector){local[0], local[1]};
    Vector stride = way / (Vector){1, growth->colon->radius, 1, 1} / WALK_STRIDES;
    Vector here = site->position;
    float left = length(way), strides = 0;
    while (left > 0 && strides < 2 * WALK_STRIDES) {
        Vector next = wall_at(growth, (strides + 1) * stride).position;
        float covered = length(next - here) + 1e-6f;
        strides += min_float(left / covered, 1);
        left -= covered;
        here = next;
    }
    return wall_at(growth, strides * stride);
}

static bool touches(const Growth *growth, Vector lens)
{
    Vector middle = stand(growth, (Vector){0, 0, head_elevation(growth)});
    return length(middle - lens) < 1.4f * growth->radius + LENS_CLEARANCE;
}

/* Whether the wall under the foot rises so steeply that it would cut through the growth, or falls
 * so steeply that the growth would pass for the crest of a fold. */
static bool lacks_ground(const Growth *growth)
{
    for (int i = 0; i < RIM_PROBES; i++) {
        Vector local = 1.3f * growth->stretch * heading(TURN * (float)i / RIM_PROBES);
        Vector offset = wall_beneath(growth, local).position - growth->site->position;
        float rise = dot(offset, growth->up) / growth->radius;
        if (rise > 0.66f || rise < -1.7f * growth->height)
            return true;
    }
    return false;
}

static void shrink_to_fit(Growth *growth, Vector lens)
{
    choose_axes(growth);
    while (growth->radius > 1 && (touches(growth, lens) || lacks_ground(growth))) {
        growth->radius *= 0.9f;
        choose_axes(growth);
    }
}

static Vertex growth_vertex(const Growth *growth, int ring, float angle)
{
    float wrap = wrap_at(growth, angle);
    Vector around = heading(angle), outline = profile(growth, ring, wrap);
    Vector local = outline[0] * around + (Vector){0, 0, outline[1]};
    Vector polar = heading(wrap * min_float((float)ring / HEAD_RINGS, 1));
    Vector direction = polar[1] * around + (Vector){0, 0, polar[0]};

    float head = ramp(HEAD_RINGS + 3, HEAD_RINGS - 8, (float)ring);
    Vector noise = textures_noise(growth->colon->textures, 1.3f * direction + growth->noise_offset);
    float furrow =
        head * furrow_at(growth, unit(direction + 0.35f * noise)) * ramp(-1, 0.4f, noise[3]);
    float swell = growth->irregularity * noise[0] + growth->lobe_height * (0.35f * head - furrow);
    local += swell * direction * (Vector){1, 1, head * sqrtf(growth->height)};
    local *= growth->stretch;
    if (growth->stalk > 0) {
        Vector kink = textures_noise(growth->colon->textures, local - growth->noise_offset);
        local += 0.2f * ramp(0, 0.5f, outline[1]) * kink * (Vector){1, 1};
    }

    Vertex vertex = wall_beneath(growth, local);
    Vector unevenness = vertex.position - stand(growth, (Vector){local[0], local[1]});
    vertex.position = stand(growth, local) + unevenness * ramp(1.25f, 0, outline[1]);
    /* A slope belongs to the growth, but the foot beneath an overhang looks like wall. */
    float edge = mix(0.36f, 0.16f, ramp(75 * DEGREE, 110 * DEGREE, wrap));
    vertex.body = ramp(2 * edge, 0, foot_share(growth, ring));
    vertex.head = growth->stalk > 0 ? head : vertex.body;
    vertex.furrow = square(square(furrow)) * min_float(5 * growth->lobe_height, 1);
    vertex.crest *= 1 - vertex.body;
    vertex.fluid *= 1 - vertex.body;
    return vertex;
}

Mesh growth_mesh(GrowthKind kind, Range radius, const Vertex *site, const Colon *colon,
                 const Camera *camera, Random *random, Arena *arena)
{
    /* A site lies on a flat triangle, a little off the wall that the foot will follow. */
    Vertex exact = colon_wall(colon, site->along, site->around);
    exact.normal = site->normal;
    Growth growth = {.colon = colon, .site = &exact};
    growth.radius = clamp_float(radius.high, SMALLEST_RADIUS, HABITS[kind].largest * colon->radius);
    choose_shape(&growth, &HABITS[kind], random);
    shrink_to_fit(&growth, camera->position);
    if (growth.radius < radius.low)
        return (Mesh){0};

    Mesh mesh = mesh_create(RINGS, SPOKES, arena);
    for (int ring = 0; ring < mesh.rings; ring++)
        for (int spoke = 0; spoke < SPOKES; spoke++)
            *mesh_vertex(&mesh, ring, spoke) =
                growth_vertex(&growth, ring, mesh_spoke_angle(&mesh, spoke));
    mesh_compute_normals(&mesh);
    return mesh;
}
