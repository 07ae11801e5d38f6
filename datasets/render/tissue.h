/* What a point looks like before it is lit. Colour comes from two pigments that absorb light: blood
 * makes mucosa pink and vessels red, and bile makes residue and fluid yellow. */
#pragma once

#include "datasets/render/mesh.h"
#include "datasets/render/textures.h"

/* The wall's lining. Strengths are 0 for what a frame lacks. */
typedef struct {
    const Textures *textures;
    Vector noise_offset;
    float blood, bile, mottling;
    float vessels, veins;
    int vessel_repeats;  /* around the tube */
    float vessel_period; /* along it */
    float roughness, ripples, creases;
    float residue, specks, bleeding, bubbles, bubble_size;
    float pool_murk;
} Mucosa;

/* How a growth differs from the lining around it. */
typedef struct {
    bool is_stool;
    float blood, bile; /* a factor, and an addition */
    float pallor;
    float pits, pit_size, blotches, coating, roughness;
} Tint;

typedef struct {
    Vector albedo, normal;
    Vector film_normal; /* of the wet film, which has fine bumps of its own */
    float gloss;
} Material;

Mucosa mucosa_random(const Textures *textures, float colon_radius, Random *random);
Tint tint_random(bool is_stool, Random *random);

/* Detail finer than `pixel_width` fades out. The wall itself has a zeroed tint. */
Material tissue_material(const Mucosa *mucosa, const Tint *tint, const Vertex *point,
                         float pixel_width);
