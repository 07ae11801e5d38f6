#include "datasets/predictions.h"

#include <glib.h>
#include <string.h>

#include "base/file.h"
#include "datasets/pairing.h"

const char *predictions_folder(Dataset *dataset, const char *folder, Error *error)
{
    const char **subfolders = subfolders_of(folder, &dataset->arena, error);
    if (!subfolders)
        return NULL;
    const char *found = folder;
    g_autofree char *wanted = name_fold(dataset->name);
    for (; *subfolders; subfolders++) {
        g_autofree char *name = name_fold(path_name(*subfolders));
        if (strcmp(path_name(*subfolders), dataset->name) == 0)
            return *subfolders;
        if (strcmp(name, wanted) == 0)
            found = *subfolders;
    }
    return found;
}

/* Depth maps are told from masks by their names, unless the data set leaves no doubt. */
static void sort_by_kind(const Dataset *dataset, const FileList *all, FileList *masks,
                         FileList *depths)
{
    for (size_t i = 0; i < all->count; i++) {
        bool is_depth = dataset->has_depth && name_is_marked(all->files[i].name, &PREDICTED_DEPTH);
        FileList *list = is_depth ? depths : masks;
        APPEND(list->files, list->count) = all->files[i];
    }
    if (!dataset->has_masks && depths->count == 0) {
        *depths = *masks;
        *masks = (FileList){0};
    }
}

static Prediction *pair_predictions(Dataset *dataset, const FileList *masks, const FileList *depths,
                                    Problems *problems)
{
    FileList frames = {xcalloc(dataset->count, sizeof(NamedFile)), dataset->count};
    for (size_t i = 0; i < dataset->count; i++)
        frames.files[i] = (NamedFile){dataset->samples[i].image, dataset->samples[i].name};

    g_autofree const char **mask_paths = NULL, **depth_paths = NULL;
    if (dataset->has_masks && masks->count > 0)
        mask_paths = pair_files(&frames, masks, &PREDICTED_MASK, EXTRAS_ARE_IGNORED, problems);
    if (depths->count > 0)
        depth_paths = pair_files(&frames, depths, &PREDICTED_DEPTH, EXTRAS_ARE_IGNORED, problems);
    files_free(&frames);

    Prediction *predictions = arena_alloc(&dataset->arena, dataset->count * sizeof *predictions);
    for (size_t i = 0; i < dataset->count; i++) {
        predictions[i].mask = mask_paths ? mask_paths[i] : NULL;
        predictions[i].depth = depth_paths ? depth_paths[i] : NULL;
    }
    return predictions;
}

const Prediction *predictions_find(Dataset *dataset, const char *folder, Problems *problems,
                                   Error *error)
{
    /* What cannot be read matters only if a sample needs it, and then that sample is named. */
    FileList all = {0}, masks = {0}, depths = {0};
    Problems unreadable = {0};
    files_find(&all, folder, &dataset->arena, &unreadable);
    files_sort(&all);
    sort_by_kind(dataset, &all, &masks, &depths);

    size_t earlier = problems->count;
    const Prediction *predictions = pair_predictions(dataset, &masks, &depths, problems);
    if (all.count == 0 || problems->count > earlier) {
        for (size_t i = 0; i < unreadable.count; i++)
            problems_add(problems, "%s", unreadable.messages[i]);
        error_set(error, ERROR_INVALID, "%s does not hold one prediction for each frame of %s",
                  folder, dataset->name);
        predictions = NULL;
    }
    problems_free(&unreadable);
    files_free(&all);
    files_free(&masks);
    files_free(&depths);
    return predictions;
}
