/* --shard I/N: every Nth item of a list, so that N processes can share it without talking. */
#pragma once

#include <stddef.h>

#include "base/error.h"

typedef struct {
    int index, count; /* 1 to N and 0 to N - 1 both number every shard once */
} Shard;

bool shard_parse(const char *text, Shard *shard, Error *error);

/* Items count from 0, and the first belongs to shard 1. */
static inline bool shard_holds(Shard shard, size_t item)
{
    return (item + 1) % shard.count == (size_t)(shard.index % shard.count);
}
