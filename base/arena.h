/* Memory that is released all at once, with the graph or request that owns it. */
#pragma once

#include "base/memory.h"

/* A zeroed Arena is empty and ready. */
typedef struct {
    void **blocks;
    size_t count;
} Arena;

/* Zeroed, and starting on a cache line. */
void *arena_alloc(Arena *arena, size_t size) NEVER_NULL;

/* Takes over a block that would otherwise need free(), and returns it. */
void *arena_adopt(Arena *arena, void *block);

void arena_free(Arena *arena);
