/* What published checkpoints call our tensors. */
#pragma once

#include "models/model.h"

typedef struct Renaming Renaming;

typedef struct {
    const char *trunk; /* an architecture's */
    const Renaming *renamings;
    bool whole; /* the checkpoint holds all of the model, and not only its trunk */
} Naming;

/* The `index`th way in which that architecture's checkpoint is published; NULL after the last. */
const Naming *naming_find(const Architecture *architecture, size_t index);

/* The caller frees it with g_free(). */
char *naming_apply(const Naming *naming, const char *ours);
