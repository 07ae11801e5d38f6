/* What the network saw in a file: all that a prompt needs of it. A few sights are kept for a while,
 * in memory only, so that a second click costs neither decoding nor the trunk. */
#pragma once

#include "imaging/frame.h"
#include "pipeline/answer.h"

/* Shared between threads, which only read it. */
typedef struct {
    Size size;
    Rect field_of_view;
    bool flat;
    Answer answer;
} Sight;

/* Takes the answer. */
Sight *sight_create(Sight contents);
void sight_release(Sight *sight);

/* A cryptographic hash, so that no file can be made to get another's sight. */
typedef struct {
    uint8_t hash[32];
    Crop crop;
} SightKey;

SightKey sight_key(Bytes file, Crop crop);

/* Of one model. Any number of threads may use it. */
typedef struct SightCache SightCache;

/* A sight is dropped after that long without use, or to make room if it was used longest ago. */
SightCache *sight_cache_create(size_t max_bytes, double seconds);
void sight_cache_free(SightCache *cache);

/* NULL, or a sight for the caller to release. */
Sight *sight_cache_find(SightCache *cache, const SightKey *key);
void sight_cache_add(SightCache *cache, const SightKey *key, Sight *sight);
