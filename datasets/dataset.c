/* A data set that is a folder: one subfolder of frames, and one each of masks and depth maps. */
#include "datasets/dataset.h"

#include <glib.h>
#include <string.h>

#include "base/file.h"
#include "datasets/pairing.h"

typedef enum {
    PART_IMAGES,
    PART_MASKS,
    PART_DEPTH,
    PART_COUNT,
} Part;

/* In small letters, without spaces or punctuation, and without the "s" of a plural. */
static const struct {
    const char *noun;
    const char *const folder_names[8];
} parts[PART_COUNT] = {
    [PART_IMAGES] = {"frames", {"image", "img", "original", "frame", "rgb"}},
    [PART_MASKS] = {"masks", {"mask", "groundtruth", "gt", "label", "annotation", "segmentation"}},
    [PART_DEPTH] = {"depth maps", {"depth", "depthmap"}},
};

typedef struct {
    const char *folder; /* NULL if the data set lacks this part */
    FileList list;
} Found;

static bool folder_holds(const char *folder, Part part)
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
    return g_strv_contains(parts[part].folder_names, name);
}

/* A folder without pictures does not count: `labels/` often holds text. */
static Found find_part(const char **folders, Part part, Arena *arena, Problems *problems)
{
    Found found = {0};
    for (; *folders; folders++) {
        FileList list = {0};
        if (folder_holds(*folders, part))
            files_find(&list, *folders, arena, problems);
        if (list.count > 0 && !found.folder) {
            found = (Found){*folders, list};
            continue;
        }
        if (list.count > 0) {
            problems_add(problems, "both %s and %s could hold the %s", found.folder, *folders,
                         parts[part].noun);
        }
        files_free(&list);
    }
    files_sort(&found.list);
    return found;
}

static void check_names_differ(const FileList *frames, Problems *problems)
{
    for (size_t i = 1; i < frames->count; i++) {
        const NamedFile *a = &frames->files[i - 1], *b = &frames->files[i];
        if (strcmp(a->name, b->name) == 0)
            problems_add(problems, "%s and %s have the same stem", a->path, b->path);
    }
}

static const char **pair_part(const FileList *frames, const Found *found,
                              const Companion *companion, Problems *problems)
{
    if (!found->folder)
        return xcalloc(frames->count, sizeof(char *));
    return pair_files(frames, &found->list, companion, EXTRAS_ARE_PROBLEMS, problems);
}

static void make_samples(Dataset *dataset, const Found found[PART_COUNT], Problems *problems)
{
    const FileList *frames = &found[PART_IMAGES].list;
    check_names_differ(frames, problems);
    const char **masks = pair_part(frames, &found[PART_MASKS], &TRUE_MASK, problems);
    const char **depths = pair_part(frames, &found[PART_DEPTH], &TRUE_DEPTH, problems);

    dataset->has_masks = found[PART_MASKS].folder;
    dataset->has_depth = found[PART_DEPTH].folder;
    dataset->count = frames->count;
    dataset->samples = arena_alloc(&dataset->arena, frames->count * sizeof(Sample));
    for (size_t i = 0; i < frames->count; i++) {
        const NamedFile *frame = &frames->files[i];
        dataset->samples[i] = (Sample){frame->name, frame->path, masks[i], depths[i]};
    }
    free(masks);
    free(depths);
}

/* The first of the folders that has one for frames in it, or NULL. */
static const char *find_inner_dataset(const char **folders, Arena *arena)
{
    for (; *folders; folders++) {
        const char **inner = subfolders_of(*folders, arena, &(Error){0});
        for (; inner && *inner; inner++) {
            if (folder_holds(*inner, PART_IMAGES))
                return *folders;
        }
    }
    return NULL;
}

static bool check_parts(const char *path, const char **folders, const Found found[PART_COUNT],
                        Arena *arena, Error *error)
{
    const char *inner = found[PART_IMAGES].folder ? NULL : find_inner_dataset(folders, arena);
    if (inner)
        return failure(error, ERROR_INVALID,
                       "%s is not a data set, but holds some: name each, as in %s", path, inner);
    if (!found[PART_IMAGES].folder) {
        return failure(
            error, ERROR_INVALID,
            "%s is not a data set: it needs pictures in images/, beside masks/ or depth/", path);
    }
    if (!found[PART_MASKS].folder && !found[PART_DEPTH].folder) {
        return failure(error, ERROR_INVALID,
                       "%s is not a data set: it has frames, but no pictures in masks/ or depth/",
                       path);
    }
    return true;
}

bool dataset_open(Dataset *dataset, const char *path, Problems *problems, Error *error)
{
    *dataset = (Dataset){0};
    Arena *arena = &dataset->arena;
    dataset->name = path_name(arena_adopt(arena, g_canonicalize_filename(path, NULL)));
    if (file_exists(path) && !is_directory(path)) {
        return failure(error, ERROR_UNSUPPORTED,
                       "%s is a file: a data set is a folder with images/, and masks/ or depth/",
                       path);
    }
    const char **folders = subfolders_of(path, arena, error);
    if (!folders)
        return false;

    size_t earlier = problems->count;
    Found found[PART_COUNT];
    for (Part part = 0; part < PART_COUNT; part++)
        found[part] = find_part(folders, part, arena, problems);
    bool ok = check_parts(path, folders, found, arena, error);
    if (ok)
        make_samples(dataset, found, problems);
    for (Part part = 0; part < PART_COUNT; part++)
        files_free(&found[part].list);

    size_t count = problems->count - earlier;
    if (ok && count > 0) {
        return failure(error, ERROR_INVALID, "the data set %s has %zu problem%s", path, count,
                       count == 1 ? "" : "s");
    }
    return ok;
}

void dataset_free(Dataset *dataset)
{
    arena_free(&dataset->arena);
    *dataset = (Dataset){0};
}
