/* What people call the folders of a data set. */
#pragma once

#include "datasets/files.h"

typedef enum {
    PART_IMAGES,
    PART_MASKS,
    PART_DEPTH,
    PART_COUNT,
} Part;

/* Going by its name. */
bool folder_holds(const char *folder, Part part);

/* The first that is named for the part, or NULL. */
const char *subfolder_for(const char *folder, Part part, Arena *arena);

/* Like files_find(), but of any data set that it meets it takes only the frames. If the folder is
 * one itself, they are named as its samples are. */
void frames_find(FileList *list, const char *folder, Arena *arena, Problems *problems);

/* Goes down through folders that only wrap another, as in most archives. */
const char *folder_unwrap(const char *folder, Arena *arena);
