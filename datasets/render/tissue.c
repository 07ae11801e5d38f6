#include "datasets/render/tissue.h"

/* Absorbance of red, green and blue. */
static const Vector BLOOD = {0.13f, 1.12f, 1.42f}, BILE = {0.06f, 0.2f, 1};
static const Vector VESSEL = {0.24f, 0.95f, 1}, VEIN = {0.4f, 0.36f, 0.2f};
static const Vector STOOL = {0.2f, 0.95f, 2.9f};

static const float FROTH_ONSET = 0.6f;

/* Noise at five sizes, named for what they look like. */
typedef struct {
    Vector region, patch, blotch, spot, grain;
} Octaves;

Mucosa mucosa_random(const Textures *textures, float colon_radius, Random *random)
{
    Mucosa mucosa = {.textures = textures, .noise_offset = random_vector(random, NOISE_SIDE)};
    mucosa.blood = random_uniform(random, 0.76f, 1.25f);
    mucosa.bile = random_scale(random, 0.24f, 1) - 0.15f;
    mucosa.mottling = random_scale(random, 0.1f, 0.3f);
    mucosa.vessels = random_sometimes(random, 0.9f, 0.4f, 1.5f);
    mucosa.veins = random_sometimes(random, 0.4f, 0.1f, 0.5f);
    mucosa.vessel_repeats = 2 + random_below(random, 2);
    mucosa.vessel_period = TURN * colon_radius / (float)mucosa.vessel_repeats;
    mucosa.roughness = random_scale(random, 0.1f, 0.34f);
    mucosa.ripples = random_scale(random, 0.6f, 1.7f);
    mucosa.creases = random_scale(random, 0.1f, 0.55f);
    mucosa.residue = random_sometimes(random, 0.3f, 0.2f, 1);
    mucosa.specks = random_sometimes(random, 0.35f, 0.3f, 1);
    mucosa.bleeding = random_sometimes(random, 0.1f, 0.4f, 1);
    mucosa.bubbles = random_sometimes(random, 0.16f, 0.2f, 1);
    mucosa.bubble_size = random_scale(random, 0.9f, 3);
    mucosa.pool_murk = random_scale(random, 0.06f, 0.6f);
    return mucosa;
}

Tint tint_random(bool is_stool, Random *random)
{
    Tint tint = {.is_stool = is_stool};
    bool inflamed = random_chance(random, 0.25f);
    tint.blood =
        inflamed ? random_uniform(random, 1.15f, 1.6f) : random_uniform(random, 0.76f, 1.18f);
    tint.bile = random_uniform(random, -0.12f, 0.22f);
    tint.pallor = random_uniform(random, -0.25f, 0.05f);
    tint.pits = random_scale(random, 0.16f, 0.65f);
    tint.pit_size = random_scale(random, 0.18f, 0.48f);
    tint.blotches = random_sometimes(random, 0.42f, 0.2f, 1.1f);
    tint.coating = random_sometimes(random, 0.22f, 0.4f, 1);
    tint.roughness = random_uniform(random, 0.02f, 0.2f);
    return tint;
}

/* How much of a pattern of this size a pixel can show. */
static float visibility(float size, float pixel_width)
{
    return 1 / (1 + square(pixel_width / size));
}

static Vector noise_of_size(const Mucosa *mucosa, Vector position, float size, float pixel_width)
{
    return visibility(size, pixel_width) *
           textures_noise(mucosa->textures, position * (1 / size) + mucosa->noise_offset);
}

static Octaves octaves_at(const Mucosa *mucosa, Vector position, float pixel_width)
{
    return (Octaves){
        .region = noise_of_size(mucosa, position, 13, pixel_width),
        .patch = noise_of_size(mucosa, position, 4.3f, pixel_width),
        .blotch = noise_of_size(mucosa, position, 1.7f, pixel_width),
        .spot = noise_of_size(mucosa, position, 0.7f, pixel_width),
        .grain = noise_of_size(mucosa, position, 0.27f, pixel_width),
    };
}

/* One of the four noises, summed over the sizes: it makes patches with ragged edges. */
static float ragged(const Octaves *noise, int channel)
{
    return 0.7f * noise->region[channel] + 0.5f * noise->patch[channel] +
           0.28f * noise->blotch[channel] + 0.16f * noise->spot[channel] +
           0.08f * noise->grain[channel];
}

static float mottle(const Octaves *noise)
{
    return noise->region[3] + 0.8f * noise->patch[3] + 0.7f * noise->blotch[3] +
           0.7f * noise->spot[3] + 0.8f * noise->grain[3];
}

static Vector lining_absorbance(const Mucosa *mucosa, const Vertex *point, const Octaves *noise,
                                float pixel_width)
{
    Vector place = {point->around / TURN * (float)mucosa->vessel_repeats,
                    point->along / mucosa->vessel_period};
    place += mucosa->noise_offset + 0.03f * noise->region + 0.008f * noise->patch;
    float showing =
        (1 - 0.85f * point->crest) * (1 - point->body) * ramp(-1.2f, 0.4f, noise->region[2]);
    float vessel =
        textures_vessel(mucosa->textures, place[0], place[1]) * visibility(1, pixel_width) +
        0.6f * textures_vessel(mucosa->textures, 2 * place[1], 2 * place[0]) *
            visibility(0.4f, pixel_width);
    float vein = ramp(0.14f, 0, fabsf(noise->region[1] + 0.25f * noise->patch[1]));

    float blood = mucosa->blood * (1 + mucosa->mottling * mottle(noise) - 0.2f * point->crest);
    float bile = mucosa->bile * (1 + 0.9f * noise->region[0]);
    return blood * BLOOD + bile * BILE +
           showing * (mucosa->vessels * vessel * VESSEL + mucosa->veins * vein * VEIN);
}

static Vector polyp_absorbance(const Mucosa *mucosa, const Tint *tint, const Vertex *point,
                               const Octaves *noise, float pixel_width)
{
    /* Where a noise crosses zero it draws winding lines, like the pits of an adenoma. */
    float winding = noise_of_size(mucosa, point->position, tint->pit_size, 0)[0];
    float pit =
        (ramp(0.35f, 0, fabsf(winding)) - 0.4f) * visibility(tint->pit_size / 2, pixel_width);
    float blotch =
        ramp(0.1f, 0.9f, noise->patch[2] + 0.7f * noise->blotch[2] + 0.6f * noise->spot[2]);
    float blood = mucosa->blood * tint->blood * (1 + mucosa->mottling * mottle(noise)) +
                  tint->pits * pit + tint->blotches * blotch + 0.4f * point->furrow;
    Vector absorbance = blood * BLOOD + (mucosa->bile + tint->bile) * BILE - tint->pallor;
    float coating = tint->coating * ramp(0.1f, 0.6f, ragged(noise, 1));
    return blend(absorbance, 0.35f * BLOOD + 0.7f * BILE, coating);
}

static Vector soil(Vector absorbance, const Mucosa *mucosa, const Vertex *point,
                   const Octaves *noise)
{
    Vector stool = STOOL * (1 + 0.3f * noise->blotch[1] + 0.3f * noise->spot[1]);
    float exposed = 1 - 0.7f * point->body;
    if (mucosa->residue > 0) {
        float amount = ragged(noise, 0) + 0.5f * mucosa->residue - 0.3f * point->crest;
        absorbance += 0.9f * exposed * ramp(0.3f, 0.9f, amount) * BILE;
        absorbance = blend(absorbance, stool, 0.85f * exposed * ramp(0.78f, 0.98f, amount));
    }
    if (mucosa->specks > 0) {
        float amount = noise->spot[0] + 0.5f * noise->blotch[0] + 0.4f * noise->region[0];
        absorbance = blend(absorbance, 0.6f * stool, mucosa->specks * ramp(0.8f, 1.05f, amount));
    }
    if (mucosa->bleeding > 0)
        absorbance += 2.2f * mucosa->bleeding * ramp(0.5f, 0.85f, ragged(noise, 2)) * VESSEL;
    if (point->fluid > 0) {
        float thickness = point->fluid * mucosa->pool_murk;
        absorbance = blend(absorbance, 0.85f * STOOL + 0.5f + 0.4f * noise->region[2],
                           thickness / (1 + thickness));
    }
    return absorbance;
}

/* Space is cut into cells, each of which may hold a sphere. Where the wall cuts one, it shows a
 * bright rim and bulges. */
static void add_bubble(Material *material, const Mucosa *mucosa, const Vertex *point,
                       const Octaves *noise)
{
    float froth = noise->region[0] + 0.4f * mucosa->bubbles + 0.5f * min_float(point->fluid, 1);
    if (froth < FROTH_ONSET)
        return;
    Vector place = point->position / mucosa->bubble_size, offset = {0};
    Random cell = {0};
    for (int axis = 0; axis < 3; axis++) {
        int index = floor_int(place[axis]);
        cell.state = random_derive(cell.state, (uint64_t)index);
        offset[axis] = place[axis] - (float)index - 0.5f;
    }
    float radius = random_uniform(&cell, 0.25f, 0.5f);
    offset = (offset - random_vector(&cell, 0.5f - radius)) / radius;
    float distance = length(offset);
    if (distance > 1)
        return;
    float presence = ramp(FROTH_ONSET, FROTH_ONSET + 0.1f, froth),
          rim = ramp(0.65f, 0.95f, distance);
    material->albedo =
        blend(0.85f * material->albedo, (Vector){0.95f, 0.85f, 0.7f}, 0.28f * rim * presence);
    material->film_normal = unit(material->film_normal + 1.6f * presence * offset);
    material->gloss = max_float(material->gloss, presence);
}

/* A tilt of the surface by wrinkles that run around the tube, too fine for its mesh. */
static Vector crease_tilt(const Mucosa *mucosa, const Vertex *point, const Octaves *noise,
                          float pixel_width)
{
    Vector place = 0.1f * point->position + 0.25f * noise->region + mucosa->noise_offset;
    place[2] += 0.55f * point->along + 0.5f * noise->region[1] + 0.15f * noise->patch[1];
    float slope = textures_noise(mucosa->textures, place)[0] * visibility(1.5f, pixel_width);
    float showing =
        (1 - point->body) * ramp(0.3f, 0, point->fluid) * ramp(-0.7f, 0.5f, noise->region[3]);
    return (Vector){0, 0, 2 * mucosa->creases * showing * slope};
}

/* Close to exp(-absorbance), and much cheaper. */
static Vector transmittance(Vector absorbance)
{
    Vector root = 1 + absorbance / 8;
    root *= root;
    root *= root;
    return 1 / (root * root);
}

Material tissue_material(const Mucosa *mucosa, const Tint *tint, const Vertex *point,
                         float pixel_width)
{
    Octaves noise = octaves_at(mucosa, point->position, pixel_width);
    Vector absorbance = lining_absorbance(mucosa, point, &noise, pixel_width);
    if (tint->is_stool) {
        Vector stool =
            STOOL * tint->blood * (0.9f + 0.3f * ragged(&noise, 2) + 0.3f * noise.spot[1]);
        absorbance = blend(absorbance, stool, point->body);
    } else if (point->head > 0) {
        Vector polyp = polyp_absorbance(mucosa, tint, point, &noise, pixel_width);
        absorbance = blend(absorbance, polyp, point->head);
    }

    float roughness =
        (mucosa->roughness + tint->roughness * point->head) * ramp(0.6f, 0, point->fluid);
    Vector swell = 0.7f * noise.patch + 0.6f * noise.blotch;
    Vector ripple = 0.8f * noise.spot + 0.6f * noise.grain;
    Vector normal = point->normal + crease_tilt(mucosa, point, &noise, pixel_width);
    Material material = {
        .albedo = transmittance(soil(absorbance, mucosa, point, &noise)),
        .normal = unit(normal + roughness * (0.55f * swell + 0.25f * ripple)),
        .film_normal = unit(normal + roughness * (1.7f * swell + mucosa->ripples * ripple)),
        .gloss = ramp(-0.5f, 0.2f, noise.patch[3] + 0.6f * noise.spot[3]),
    };
    if (mucosa->bubbles > 0)
        add_bubble(&material, mucosa, point, &noise);
    return material;
}
