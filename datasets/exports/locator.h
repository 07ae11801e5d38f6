/* Finds the file that an export means. It is only ever looked up among the pictures of one folder,
 * so no export can have a path opened or a URL fetched. */
#pragma once

#include "datasets/exports/export.h"
#include "datasets/files.h"

typedef struct Locator Locator;

/* `only_frames` says that the folder holds no masks or the like, so a stem alone may decide. */
Locator *locator_open(const char *folder, bool only_frames, Arena *arena);
void locator_close(Locator *locator);

/* The first two files that fit best: enough to choose one, or to show why not. */
typedef struct {
    const NamedFile *file, *rival;
} Located;

Located locator_find(Locator *locator, const Drawing *drawing);

/* Whether a name, a path or a URL looks like a picture's. */
bool names_picture(const char *reference);
