#include "datasets/render/lighting.h"

enum {
    LAMPS = 2,
    OCCLUSION_TAPS = 8,
};

static const float OCCLUSION_REACH = 3.5f, GOLDEN_ANGLE = 2.39996f;

static const Vector WHITE = {1, 1, 1};

/* Red travels farthest under the surface, so more of it comes out where the light only grazes. */
static const Vector SCATTERING = {0.36f, 0.19f, 0.14f};

typedef struct {
    Vector lamps[LAMPS];
    float softening; /* an area: the lamps are not points, so nothing gets endlessly bright */
    float beam;      /* 0 lights all directions alike, 1 favours the middle strongly */
    float fill, shine, sharpness, sheen;
    Vector scattering;
    Vector taps[OCCLUSION_TAPS]; /* a spiral in the unit disc */
} Lighting;

static Lighting lighting_random(const Camera *camera, Random *random)
{
    Lighting lighting = {0};
    float angle = random_angle(random);
    for (int i = 0; i < LAMPS; i++) {
        Vector offset = heading(angle) * random_uniform(random, 1.5f, 3.5f);
        lighting.lamps[i] = camera->position + offset[0] * camera->right + offset[1] * camera->down;
        angle += random_uniform(random, 2, PI);
    }
    lighting.softening = square(random_uniform(random, 1, 7));
    lighting.beam = random_uniform(random, 0.15f, 0.85f);
    lighting.fill = random_scale(random, 0.1f, 0.55f);
    lighting.shine = random_scale(random, 3, 11);
    lighting.sharpness = random_scale(random, 500, 2200);
    lighting.sheen = random_scale(random, 0.012f, 0.05f);
    lighting.scattering = SCATTERING * random_uniform(random, 0.6f, 1.4f);
    for (int i = 0; i < OCCLUSION_TAPS; i++)
        lighting.taps[i] = heading((float)i * GOLDEN_ANGLE) * ((float)i + 1) / OCCLUSION_TAPS;
    return lighting;
}

/* 1 in the open and less in a crease, judged from what the pixels nearby see. */
static float openness(const Lighting *lighting, const Raster *raster, const Vertex *point, int x,
                      int y, float reach)
{
    float rises[OCCLUSION_TAPS], spans[OCCLUSION_TAPS];
    for (int i = 0; i < OCCLUSION_TAPS; i++) {
        Vector tap = (Vector){x, y} + reach * lighting->taps[i] + 0.5f;
        int column = clamp_int((int)tap[0], 0, raster->size - 1);
        int row = clamp_int((int)tap[1], 0, raster->size - 1);
        Vector offset = raster->hits[row * raster->size + column].point.position - point->position;
        rises[i] = dot(offset, point->normal);
        spans[i] = dot(offset, offset) + 0.01f;
    }
    /* A loop of its own, so that its roots and divisions are done four at a time. */
    float blocked = 0;
    for (int i = 0; i < OCCLUSION_TAPS; i++)
        blocked += (rises[i] + fabsf(rises[i])) / 2 /
                   (sqrtf(spans[i]) * (1 + spans[i] * square(0.5f / OCCLUSION_REACH)));
    return max_float(1 - 1.3f * blocked / OCCLUSION_TAPS, 0);
}

/* `alignment` is 1 where the film mirrors a lamp into the lens: a glint in a faint sheen. */
static float highlight(const Lighting *lighting, float alignment, float gloss)
{
    float miss = max_float(1 - alignment, 0);
    float glint = gloss / (1 + square(square(miss * lighting->sharpness)));
    float sheen = 1 / square(1 + 30 * miss);
    return lighting->shine * glint + lighting->sheen * sheen;
}

static Vector shade(const Lighting *lighting, const Camera *camera, const Hit *hit,
                    const Material *material, float open)
{
    Vector to_lens = unit(camera->position - hit->point.position);
    Vector direct = {0};
    float mirrored = 0;
    for (int i = 0; i < LAMPS; i++) {
        Vector to_lamp = lighting->lamps[i] - hit->point.position;
        float power = 1 / (LAMPS * (dot(to_lamp, to_lamp) + lighting->softening));
        to_lamp = unit(to_lamp);
        float facing = max_float(dot(material->normal, to_lamp), 0);
        direct += power * (lighting->scattering + facing * (1 - lighting->scattering));
        mirrored += power * highlight(lighting, dot(material->film_normal, unit(to_lamp + to_lens)),
                                      material->gloss);
    }
    float beam = mix(1, square(dot(to_lens, camera->forward)), lighting->beam);

    Vector redness = blend(material->albedo, WHITE, 0.12f);
    float bounced = lighting->fill / (square(1 / hit->nearness) + square(24));
    Vector diffuse = (beam * direct + bounced * redness) * blend(0.7f * redness, WHITE, open);
    return material->albedo * diffuse + beam * mirrored;
}

/* On rough ground a growth's foot can fold over; its back would be lit like a hole. */
static Hit facing_lens(Hit hit, const Camera *camera)
{
    Vector to_lens = unit(camera->position - hit.point.position);
    hit.point.normal -= 2 * min_float(dot(hit.point.normal, to_lens), 0) * to_lens;
    return hit;
}

Vector *lighting_shade(const Scene *scene, Random *random, Arena *arena)
{
    const Raster *raster = &scene->raster;
    Lighting lighting = lighting_random(&scene->camera, random);
    Vector *light = arena_alloc(arena, sizeof *light * raster->size * raster->size);
    for (int y = 0; y < raster->size; y++) {
        for (int x = 0; x < raster->size; x++) {
            Hit hit = facing_lens(raster->hits[y * raster->size + x], &scene->camera);
            if (hit.nearness == 0)
                continue;
            float pixel_width = camera_pixel_width(&scene->camera, 1 / hit.nearness);
            Material material = tissue_material(&scene->mucosa, &scene->tints[hit.surface],
                                                &hit.point, pixel_width);
            float reach = min_float(OCCLUSION_REACH / pixel_width, (float)raster->size / 14);
            float open = openness(&lighting, raster, &hit.point, x, y, reach);
            light[y * raster->size + x] = shade(&lighting, &scene->camera, &hit, &material, open);
        }
    }
    return light;
}
