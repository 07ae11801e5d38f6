/* Synthetic colonoscopy frames, with exact masks and depth.
 *
 *     colon, growth -> camera, raster -> tissue, lighting -> sensor -> screen
 *     meshes           what pixels see   linear light        bytes     border
 *
 * Everything about a frame is drawn from one random stream, named by the seed and the index. The
 * unnamed ranges and weights in this folder were set by comparing pictures with real frames.
 * Shipped weights are trained on these pixels: a change to any of them needs a new
 * RENDER_VERSION. */
#pragma once

#include "base/arena.h"
#include "datasets/render/textures.h"

enum {
    RENDER_VERSION = 3,
    RENDER_MIN_SIZE = 32,
    RENDER_MAX_SIZE = 1024,
    RENDER_FULL_SCALE_MM = 200, /* the depth that 65535 stands for */
};

typedef enum {
    SCOPE_WHITE_LIGHT,
    SCOPE_NARROW_BAND,
} Scope;

/* Indexed by Scope, and ending in NULL. */
extern const char *const scope_names[];

/* Square, row by row. */
typedef struct {
    int size;
    uint8_t *rgb;
    uint8_t *mask;   /* 255 on a polyp, otherwise 0 */
    uint16_t *depth; /* along the optical axis; 0 outside the field of view, and only there */
} RenderedFrame;

/* The frame lives in the arena. Threads may share the textures. */
RenderedFrame render_frame(const Textures *textures, uint64_t seed, uint64_t index, int size,
                           Scope scope, Arena *arena);
