/* A small map seen at a large size, without the memory or the time for all of its pixels.
 *
 * The values are those of map_resize(). Only the map's few rows are stretched beforehand; any part
 * of any row is then a blend of two of them. */
#pragma once

#include "imaging/filter.h"
#include "imaging/image.h"
#include "imaging/mask.h"

typedef struct {
    Size size;
    Map stretched; /* the source's rows, at the full width */
    Filter down;
} Enlargement;

Enlargement enlargement_create(const Map *source, Size size);
void enlargement_free(Enlargement *enlargement);

/* The values of the run's pixels, from values[0] on. */
void enlargement_read(const Enlargement *enlargement, Run run, float *values);

/* The pixels whose value is above `cut`. Those far from any such value are never computed. */
Mask enlargement_above(const Enlargement *enlargement, float cut);
