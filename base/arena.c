/* Each block is its own allocation, so that the sanitizers see an overrun of any of them. */
#include "base/arena.h"

#include <string.h>

void *arena_alloc(Arena *arena, size_t size)
{
    return arena_adopt(arena, memset(xmalloc_aligned(size), 0, size));
}

void *arena_adopt(Arena *arena, void *block)
{
    APPEND(arena->blocks, arena->count) = block;
    return block;
}

void arena_free(Arena *arena)
{
    for (size_t i = 0; i < arena->count; i++)
        free(arena->blocks[i]);
    free(arena->blocks);
    *arena = (Arena){0};
}
