/* Which of a mask's levels somebody meant, and which are only the by-products of compression and
 * resizing. A level that was meant fills areas; the others lie in thin bands along the edges. */
#pragma once

#include "imaging/levels.h"

enum {
    MAX_CLASSES = 32,
    FAINT = 32, /* a picture that stays below this level looks black */
};

typedef struct {
    bool soft; /* there are by-products, so a level stands for those near it too */
    int count;
    int levels[MAX_CLASSES]; /* ascending, without black; beyond the limit, the dimmest */
    int darkest;             /* of all pixels */
    size_t unexplained;      /* pixels that are near neither black nor a class */
} Classes;

Classes classes_find(const Levels *levels);

/* How far noise carries a level of this file. */
static inline int classes_tolerance(const Levels *levels)
{
    return levels->peak / 8;
}
