/* Patterns that are computed once and shared by every frame. Both repeat without a seam, and a
 * frame gets its own look by reading them at its own offset and scale. */
#pragma once

#include "datasets/render/vector.h"

enum {
    NOISE_SIDE = 32,
    VESSEL_SIDE = 512,
};

typedef struct {
    Vector noise[NOISE_SIDE][NOISE_SIDE][NOISE_SIDE];
    float vessels[VESSEL_SIDE][VESSEL_SIDE];
} Textures;

/* Release with free(). */
Textures *textures_create(void);

/* Four independent smooth noises in -1..1, whose features are about one unit wide. */
Vector textures_noise(const Textures *textures, Vector point);

/* How much of a branching vessel lies here, in 0..1. The pattern repeats every unit. */
float textures_vessel(const Textures *textures, float u, float v);
