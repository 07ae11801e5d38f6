#include "datasets/render/scene.h"

#include "datasets/render/growth.h"

enum {
    WALL = 0,
    SITE_ATTEMPTS = 24,
    GROWTH_ATTEMPTS = 5,
};

/* What may be wrong with a site. Each outweighs all the lesser ones. */
enum {
    WRONG_GROUND = 1,
    AWKWARD = 2,
    TOO_DARK = 4,
};

static const float POLYP_CHANCE = 0.76f, FURTHER_POLYP_CHANCE = 0.12f, STOOL_CHANCE = 0.13f;
static const float ON_FOLD_CHANCE = 0.45f;

/* An extent is a growth's radius over its distance. Any smaller, and a flat polyp could not be
 * seen, nor the lobes of a lobulated one. */
static const float SMALLEST_EXTENT[] = {
    [GROWTH_SESSILE] = 0.125f,  [GROWTH_PEDUNCULATED] = 0.125f, [GROWTH_FLAT] = 0.22f,
    [GROWTH_LOBULATED] = 0.28f, [GROWTH_STOOL] = 0.04f,
};
static const float SHRINKAGE = 0.7f; /* of that, on a cramped site */

/* Exposure follows what is near, so what lies well beyond this distance is lost in the dark. */
static float metered_distance(const Raster *raster)
{
    int pixels = raster->size * raster->size;
    double brightness = 0;
    for (int i = 0; i < pixels; i++)
        brightness += square(raster->hits[i].nearness);
    return (float)sqrt(pixels / brightness);
}

/* A point of the wall that is in view, and if possible at a distance where a clinician would stop
 * to look; or a zeroed hit. `spread` is the share of the frame to choose from. */
static Hit choose_site(const Raster *raster, float spread, bool wants_fold, Random *random)
{
    float farthest = min_float(1.55f * metered_distance(raster), 40);
    Hit site = {0};
    int fewest_faults = TOO_DARK; /* better no growth than one that cannot be seen */
    for (int attempt = 0; attempt < SITE_ATTEMPTS; attempt++) {
        Vector pixel = (0.5f + random_vector(random, spread / 2)) * (float)raster->size;
        const Hit *hit = &raster->hits[(int)pixel[1] * raster->size + (int)pixel[0]];
        if (hit->surface != WALL)
            continue;
        float distance = 1 / hit->nearness;
        int faults = TOO_DARK * (distance > farthest) +
                     AWKWARD * (distance < 7 || hit->point.fluid > 0) +
                     WRONG_GROUND * (wants_fold != (hit->point.crest > 0.45f));
        if (faults < fewest_faults) {
            fewest_faults = faults;
            site = *hit;
        }
    }
    return site;
}

/* Adds nothing if none of the sites that it tries has room for the growth. */
static void add_growth(Scene *scene, GrowthKind kind, float largest_extent, float spread,
                       Random *random, Arena *arena)
{
    float extent = random_scale(random, SMALLEST_EXTENT[kind], largest_extent);
    for (int attempt = 0; attempt < GROWTH_ATTEMPTS; attempt++) {
        /* Draped over a fold, a flat polyp would look like nothing but the fold. */
        bool wants_fold = kind != GROWTH_FLAT && random_chance(random, ON_FOLD_CHANCE);
        Hit site = choose_site(&scene->raster, spread, wants_fold, random);
        if (site.nearness == 0)
            return;
        Range radius = {SHRINKAGE * SMALLEST_EXTENT[kind] / site.nearness, extent / site.nearness};
        Mesh mesh =
            growth_mesh(kind, radius, &site.point, &scene->colon, &scene->camera, random, arena);
        if (mesh.vertices) {
            scene->tints[scene->surface_count] = tint_random(kind == GROWTH_STOOL, random);
            raster_draw(&scene->raster, &scene->camera, &mesh, scene->surface_count++);
            return;
        }
    }
}

static void add_polyps(Scene *scene, Random *random, Arena *arena)
{
    for (int i = 0; i < MAX_POLYPS; i++) {
        bool first = i == 0;
        if (!random_chance(random, first ? POLYP_CHANCE : FURTHER_POLYP_CHANCE))
            return;
        GrowthKind kind = growth_random_polyp(random);
        add_growth(scene, kind, first ? 0.66f : 0.3f, first ? 0.48f : 0.75f, random, arena);
    }
}

static void add_stools(Scene *scene, Random *random, Arena *arena)
{
    int count = random_chance(random, STOOL_CHANCE) ? 1 + random_below(random, MAX_STOOLS) : 0;
    for (int i = 0; i < count; i++)
        add_growth(scene, GROWTH_STOOL, 0.18f, 0.85f, random, arena);
}

void scene_compose(Scene *scene, const Textures *textures, int size, Random *random, Arena *arena)
{
    *scene = (Scene){.colon = colon_random(textures, random), .surface_count = 1};
    scene->mucosa = mucosa_random(textures, scene->colon.radius, random);
    Mesh wall = colon_mesh(&scene->colon, arena);
    scene->camera = camera_random(&scene->colon, &wall, size, random);
    scene->raster = raster_create(size, arena);
    raster_draw(&scene->raster, &scene->camera, &wall, WALL);
    add_polyps(scene, random, arena);
    add_stools(scene, random, arena);
}
