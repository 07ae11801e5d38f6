/* Pixels in memory: row after row, without padding. Either record may also be filled in by hand,
 * to describe memory that something else owns, such as a network's input. */
#pragma once

#include <stdint.h>

#include "imaging/geometry.h"

enum {
    RGB = 3 /* bytes in a pixel of an Image */
};

typedef struct {
    Size size;
    uint8_t *pixels; /* [height, width, RGB] */
} Image;

/* One number for each pixel: depth, logits, or the share of the pixel that a mask covers. */
typedef struct {
    Size size;
    float *values; /* [height, width] */
} Map;

/* The contents start undefined. Freeing leaves a zeroed record, which may be freed again. */
Image image_create(Size size);
void image_free(Image *image);

Map map_create(Size size);
Map map_copy(const Map *map); /* of a zeroed one, a zeroed one */
void map_free(Map *map);

static inline size_t map_bytes(const Map *map)
{
    return size_pixels(map->size) * sizeof *map->values;
}

static inline uint8_t *image_row(const Image *image, int y)
{
    return image->pixels + (size_t)y * image->size.width * RGB;
}

static inline float *map_row(const Map *map, int y)
{
    return map->values + (size_t)y * map->size.width;
}
