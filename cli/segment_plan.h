/* What a run of `segment` will read and write, settled before it does either. */
#pragma once

#include "cli/options.h"
#include "cli/shard.h"
#include "datasets/files.h"

typedef struct {
    Words inputs;
    const char *out;
    const char *scores; /* may be NULL */
    unsigned wanted;
    Shard shard;
    bool overwrite;
} Order;

typedef struct {
    FileList frames;   /* this shard's, sorted */
    const char *out;   /* absolute, and without links */
    Problems unusable; /* inputs that fail by themselves, while the rest go ahead */
    Arena arena;
} Worklist;

/* Fails if there is no frame, or if an output would touch an input, another output or a file that
 * is not ours; each of those is added to `problems`. It writes nothing. The caller frees the list
 * whatever the outcome. */
bool worklist_make(Worklist *list, const Order *order, Problems *problems, Error *error);

void worklist_free(Worklist *list);
