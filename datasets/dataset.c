/* Folders of masks come before an export that lies beside them, which often has only boxes. */
#include "datasets/dataset.h"

#include <glib.h>
#include <string.h>

#include "base/file.h"
#include "base/log.h"
#include "datasets/exports/reader.h"
#include "datasets/layout.h"
#include "datasets/manifest.h"
#include "datasets/pairing.h"

typedef struct {
    const char *folder; /* NULL if the data set lacks this part */
    FileList list;
} Found;

/* A folder without pictures does not count: `labels/` often holds text. */
static Found find_part(const char **folders, Part part, Arena *arena, Problems *problems)
{
    static const char *const nouns[PART_COUNT] = {"frames", "masks", "depth maps"};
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
                         nouns[part]);
        }
        files_free(&list);
    }
    files_sort(&found.list);
    return found;
}

static const char **pair_part(const FileList *frames, const Found *found,
                              const Companion *companion, Problems *problems)
{
    if (!found->folder)
        return xcalloc(frames->count, sizeof(char *));
    return pair_files(frames, &found->list, companion, EXTRAS_ARE_PROBLEMS, problems);
}

static void check_names_differ(const FileList *frames, Problems *problems)
{
    for (size_t i = 1; i < frames->count; i++) {
        const NamedFile *a = &frames->files[i - 1], *b = &frames->files[i];
        if (strcmp(a->name, b->name) == 0)
            problems_add(problems, "%s and %s have the same stem", a->path, b->path);
    }
}

static void make_samples(Dataset *dataset, const Found found[PART_COUNT], Problems *problems)
{
    const FileList *frames = &found[PART_IMAGES].list;
    check_names_differ(frames, problems);
    const char **masks = pair_part(frames, &found[PART_MASKS], &TRUE_MASK, problems);
    const char **depths = pair_part(frames, &found[PART_DEPTH], &TRUE_DEPTH, problems);

    dataset->format = "folder";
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

/* The first of the folders that is a data set itself, or NULL. */
static const char *find_inner_dataset(const char **folders, Arena *arena)
{
    for (; *folders; folders++) {
        if (subfolder_for(*folders, PART_IMAGES, arena) || *exports_in(*folders, arena))
            return *folders;
    }
    return NULL;
}

static void find_loose_frames(Found *found, const char *path, Arena *arena, Problems *problems)
{
    files_find(&found->list, path, arena, problems);
    files_sort(&found->list);
    found->folder = found->list.count > 0 ? path : NULL;
}

static bool open_parts(Dataset *dataset, const char *path, const char **folders,
                       Found found[PART_COUNT], bool unlabelled, Problems *problems, Error *error)
{
    Found *frames = &found[PART_IMAGES];
    *frames = find_part(folders, PART_IMAGES, &dataset->arena, problems);
    const char *inner = frames->folder ? NULL : find_inner_dataset(folders, &dataset->arena);
    if (inner)
        return failure(error, ERROR_INVALID,
                       "%s is not a data set, but holds some: name each, as in %s", path, inner);

    bool has_labels = found[PART_MASKS].folder || found[PART_DEPTH].folder;
    if (!frames->folder && !has_labels && unlabelled)
        find_loose_frames(frames, path, &dataset->arena, problems);
    if (!frames->folder) {
        return failure(error, ERROR_INVALID,
                       "%s is not a data set: it needs pictures in images/, beside masks/ or "
                       "depth/, or an export of Label Studio, CVAT or COCO",
                       path);
    }
    if (!has_labels && !unlabelled) {
        return failure(error, ERROR_INVALID,
                       "%s is not a data set: it has frames, but no pictures in masks/ or depth/",
                       path);
    }
    if (!has_labels)
        warnings_add(&dataset->warnings, "it has frames alone, without masks or depth maps");
    make_samples(dataset, found, problems);
    return true;
}

static bool open_folder(Dataset *dataset, const char *path, const DatasetOptions *options,
                        Problems *problems, Error *error)
{
    Arena *arena = &dataset->arena;
    const char **folders = subfolders_of(path, arena, error);
    if (!folders)
        return false;
    Found found[PART_COUNT] = {[PART_MASKS] = find_part(folders, PART_MASKS, arena, problems)};
    const char **exports = found[PART_MASKS].folder ? NULL : exports_in(path, arena);
    if (exports && exports[0] && exports[1])
        return failure(error, ERROR_INVALID, "both %s and %s are exports: give each by itself",
                       exports[0], exports[1]);
    if (exports && exports[0])
        return export_open(dataset, exports[0], path, options, problems, error);

    found[PART_DEPTH] = find_part(folders, PART_DEPTH, arena, problems);
    bool ok = open_parts(dataset, path, folders, found, options->unlabelled, problems, error);
    for (Part part = 0; part < PART_COUNT; part++)
        files_free(&found[part].list);
    return ok;
}

/* What was chosen when the folder was uploaded holds wherever the caller chooses nothing. */
static bool open_as_uploaded(Dataset *dataset, const char *path, DatasetOptions options,
                             Problems *problems, Error *error)
{
    Choices choices;
    Foreground foreground = {0};
    if (!manifest_read_choices(path, &choices, &dataset->arena, error) ||
        (choices.foreground && !foreground_parse(choices.foreground, &foreground, error)))
        return false;
    if (!options.labels)
        options.labels = choices.labels;
    bool ok = open_folder(dataset, path, &options, problems, error);
    for (size_t i = 0; i < dataset->count; i++)
        dataset->samples[i].foreground = foreground;
    return ok;
}

bool dataset_open(Dataset *dataset, const char *path, const DatasetOptions *options,
                  Problems *problems, Error *error)
{
    *dataset = (Dataset){0};
    bool is_file = file_exists(path) && !is_directory(path);
    char *whole_path = arena_adopt(&dataset->arena, g_canonicalize_filename(path, NULL));
    if (is_file)
        *(char *)path_extension(whole_path) = '\0';
    dataset->name = path_name(whole_path);

    size_t earlier = problems->count;
    bool ok = is_file ? export_open(dataset, path, NULL, options, problems, error)
                      : open_as_uploaded(dataset, path, *options, problems, error);
    size_t count = problems->count - earlier;
    if (ok && count > 0) {
        return failure(error, ERROR_INVALID, "the data set %s has %zu problem%s", path, count,
                       count == 1 ? "" : "s");
    }
    return ok;
}

void dataset_log_warnings(const Dataset *dataset)
{
    for (int i = 0; i < dataset->warnings.count; i++)
        log_warning("%s: %s", dataset->name, dataset->warnings.messages[i]);
}

size_t dataset_count_without_depth(const Dataset *dataset)
{
    size_t count = 0;
    for (size_t i = 0; i < dataset->count; i++)
        count += !dataset->samples[i].depth;
    return count;
}

void dataset_free(Dataset *dataset)
{
    arena_free(&dataset->arena);
    *dataset = (Dataset){0};
}
