#include "datasets/render/textures.h"

#include "base/memory.h"

enum {
    TEXTURE_SEED = 1,
    VESSEL_TREES = 60,
};

/* In texels. */
static const float TRUNK_WIDTH = 3, CAPILLARY_WIDTH = 0.75f;

typedef struct {
    Vector tip;
    float direction, width;
} Vessel;

static void dab(Textures *textures, const Vessel *vessel)
{
    int reach = (int)(2 * vessel->width) + 1;
    int centre_x = floor_int(vessel->tip[0]), centre_y = floor_int(vessel->tip[1]);
    float strength = sqrtf(vessel->width / TRUNK_WIDTH);
    for (int y = centre_y - reach; y <= centre_y + reach; y++) {
        for (int x = centre_x - reach; x <= centre_x + reach; x++) {
            Vector offset = ((Vector){x, y} - vessel->tip) / vessel->width;
            float *texel = &textures->vessels[y & (VESSEL_SIDE - 1)][x & (VESSEL_SIDE - 1)];
            *texel = max_float(*texel, strength * expf(-dot(offset, offset)));
        }
    }
}

/* A vessel meanders, narrows, and now and then sends out a thinner one. */
static void grow_vessel(Textures *textures, Vessel vessel, Random *random)
{
    float swerve = 0;
    while (vessel.width > CAPILLARY_WIDTH) {
        dab(textures, &vessel);
        swerve = 0.8f * swerve + random_uniform(random, -0.2f, 0.2f);
        vessel.tip += heading(vessel.direction + 2.2f * swerve);
        vessel.direction += 0.12f * swerve;
        vessel.width *= 0.9945f;
        if (random_chance(random, 0.028f)) {
            Vessel branch = vessel;
            float side = random_chance(random, 0.5f) ? 1 : -1;
            branch.direction += side * random_uniform(random, 0.5f, 1.2f);
            branch.width *= random_uniform(random, 0.5f, 0.8f);
            grow_vessel(textures, branch, random);
        }
    }
}

Textures *textures_create(void)
{
    Textures *textures = xcalloc(1, sizeof *textures);
    Random random = {TEXTURE_SEED};
    for (int z = 0; z < NOISE_SIDE; z++)
        for (int y = 0; y < NOISE_SIDE; y++)
            for (int x = 0; x < NOISE_SIDE; x++)
                textures->noise[z][y][x] = random_vector(&random, 1);

    for (int i = 0; i < VESSEL_TREES; i++) {
        Vessel trunk = {.tip = random_vector(&random, VESSEL_SIDE) * (Vector){1, 1}};
        trunk.direction = random_angle(&random);
        trunk.width = TRUNK_WIDTH * random_uniform(&random, 0.6f, 1);
        grow_vessel(textures, trunk, &random);
    }
    return textures;
}

/* For each coordinate: the table entries on either side of it, and the share of the second. */
typedef struct {
    Integers low, high;
    Vector share;
} Cell;

static inline Cell cell_at(Vector point, int side)
{
    Integers low = __builtin_convertvector(point, Integers);
    low += point < __builtin_convertvector(low, Vector); /* true is -1, so this rounds down */
    Vector share = point - __builtin_convertvector(low, Vector);
    return (Cell){low & (side - 1), (low + 1) & (side - 1), share * share * (3 - 2 * share)};
}

static inline Vector noise_in_plane(const Vector plane[][NOISE_SIDE], const Cell *cell)
{
    const Vector *above = plane[cell->low[1]], *below = plane[cell->high[1]];
    int left = cell->low[0], right = cell->high[0];
    return blend(blend(above[left], above[right], cell->share[0]),
                 blend(below[left], below[right], cell->share[0]), cell->share[1]);
}

Vector textures_noise(const Textures *textures, Vector point)
{
    /* Turned, so that the table's grid does not line up with the tube. */
    Vector turned = point[0] * (Vector){0, -0.8f, -0.6f} +
                    point[1] * (Vector){0.8f, 0.36f, -0.48f} +
                    point[2] * (Vector){0.6f, -0.48f, 0.64f};
    Cell cell = cell_at(turned, NOISE_SIDE);
    return blend(noise_in_plane(textures->noise[cell.low[2]], &cell),
                 noise_in_plane(textures->noise[cell.high[2]], &cell), cell.share[2]);
}

float textures_vessel(const Textures *textures, float u, float v)
{
    Cell cell = cell_at((Vector){u, v} * (float)VESSEL_SIDE, VESSEL_SIDE);
    const float *above = textures->vessels[cell.low[1]], *below = textures->vessels[cell.high[1]];
    int left = cell.low[0], right = cell.high[0];
    return mix(mix(above[left], above[right], cell.share[0]),
               mix(below[left], below[right], cell.share[0]), cell.share[1]);
}
