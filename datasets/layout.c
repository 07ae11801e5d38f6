#include "datasets/layout.h"

#include <glib.h>
#include <string.h>

#include "base/file.h"
#include "datasets/exports/reader.h"

/* In small letters, without spaces or punctuation, and without the "s" of a plural. */
static const char *const FOLDER_NAMES[PART_COUNT][8] = {
    [PART_IMAGES] = {"image", "img", "original", "frame", "rgb", "jpegimage"},
    [PART_MASKS] = {"mask", "groundtruth", "gt", "label", "annotation", "segmentation"},
    [PART_DEPTH] = {"depth", "depthmap"},
};

bool folder_holds(const char *folder, Part part)
{
    g_autofree char *name = g_ascii_strdown(path_name(folder), -1);
    char *end = name;
    for (const char *c = name; *c; c++) {
        if (!strchr(" _-", *c))
            *end++ = *c;
    }
    if (end > name && end[-1] == 's')
        end--;
    *end = '\0';
    return g_strv_contains(FOLDER_NAMES[part], name);
}

const char *subfolder_for(const char *folder, Part part, Arena *arena)
{
    const char **inner = subfolders_of(folder, arena, &(Error){0});
    while (inner && *inner && !folder_holds(*inner, part))
        inner++;
    return inner ? *inner : NULL;
}

static bool holds_labels_of_frames(const char *folder, Arena *arena)
{
    if (!folder_holds(folder, PART_MASKS) && !folder_holds(folder, PART_DEPTH) &&
        !g_str_has_prefix(path_name(folder), "Segmentation"))
        return false;
    g_autofree char *parent = g_path_get_dirname(folder);
    return subfolder_for(parent, PART_IMAGES, arena);
}

/* NULL unless there is exactly one, with labels beside it. */
static const char *frames_of_dataset(const char *folder, Arena *arena)
{
    const char *frames = NULL;
    bool has_labels = false;
    for (const char **inner = subfolders_of(folder, arena, &(Error){0}); inner && *inner; inner++) {
        has_labels |= holds_labels_of_frames(*inner, arena);
        if (!folder_holds(*inner, PART_IMAGES))
            continue;
        if (frames)
            return NULL;
        frames = *inner;
    }
    return frames && (has_labels || *exports_in(folder, arena)) ? frames : NULL;
}

void frames_find(FileList *list, const char *folder, Arena *arena, Problems *problems)
{
    Arena listing = {0};
    const char *frames = frames_of_dataset(folder, &listing);
    files_find_except(list, frames ? frames : folder, holds_labels_of_frames, arena, problems);
    arena_free(&listing);
}

/* NULL if the folder has a second subfolder, a picture or an export. */
static const char *only_subfolder(const char *folder, Arena *arena)
{
    const char *only = NULL;
    for (const char **entry = entries_of(folder, arena, &(Error){0}); entry && *entry; entry++) {
        if (is_directory(*entry) ? only != NULL : file_kind(*entry) != FILE_OTHER)
            return NULL;
        if (is_directory(*entry))
            only = *entry;
    }
    return *exports_in(folder, arena) ? NULL : only;
}

const char *folder_unwrap(const char *folder, Arena *arena)
{
    const char *inner = only_subfolder(folder, arena);
    if (!inner)
        return folder;
    bool is_part = false;
    for (Part part = 0; part < PART_COUNT; part++)
        is_part |= folder_holds(inner, part);
    /* A whole data set may be called "frames" or "segmentation" too. */
    return is_part && !frames_of_dataset(inner, arena) ? folder : folder_unwrap(inner, arena);
}
