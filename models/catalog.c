#include "models/catalog.h"

#include <dirent.h>
#include <glib.h>
#include <string.h>

#include "base/file.h"
#include "base/memory.h"
#include "models/ensemble.h"
#include "models/weight_file.h"

/* Seen from the folder above the executable's: a checkout, then an installation. */
static const char *const model_folders[] = {"weights", "share/polypd/models"};
static const char *const recipe_folders[] = {"weights", "studies", "share/polypd/models"};

static const char *const default_names[] = {"polyp", "polyp-fast"};

/* NULL if it is not there. */
static char *shipped_folder(const char *name)
{
    char *program = realpath("/proc/self/exe", NULL);
    if (!program)
        return NULL;
    int length = (int)(path_name(program) - program);
    char *relative = xasprintf("%.*s../%s", length, program, name);
    char *folder = realpath(relative, NULL);
    free(relative);
    free(program);
    return folder;
}

static const CatalogEntry *find_entry(const Catalog *catalog, const char *name)
{
    for (size_t i = 0; i < catalog->count; i++) {
        if (strcmp(catalog->entries[i].name, name) == 0)
            return &catalog->entries[i];
    }
    return NULL;
}

/* Hidden files include the "._" companions that macOS leaves beside copies. */
static int is_weight_file(const struct dirent *file)
{
    return file->d_name[0] != '.' && weight_file_has_extension(file->d_name);
}

/* Names that are already in the catalog stay as they are. */
static bool add_folder(Catalog *catalog, const char *folder, Error *error)
{
    struct dirent **files;
    int count = scandir(folder, &files, is_weight_file, alphasort);
    if (count < 0)
        return failure_errno(error, "cannot read the models folder %s", folder);
    APPEND(catalog->folders, catalog->folder_count) = xstrdup(folder);
    for (int i = 0; i < count; i++) {
        char *name = weight_file_name(files[i]->d_name);
        if (find_entry(catalog, name)) {
            free(name);
        } else {
            char *path = xasprintf("%s/%s", folder, files[i]->d_name);
            APPEND(catalog->entries, catalog->count) = (CatalogEntry){name, path};
        }
        free(files[i]);
    }
    free(files);
    return true;
}

static int compare_entries(const void *left, const void *right)
{
    const CatalogEntry *a = left, *b = right;
    return strcmp(a->name, b->name);
}

bool catalog_scan_folder(Catalog *catalog, const char *folder, Error *error)
{
    *catalog = (Catalog){0};
    return add_folder(catalog, folder, error);
}

bool catalog_scan(Catalog *catalog, const char *models_dir, Error *error)
{
    *catalog = (Catalog){0};
    models_dir = models_dir ? models_dir : getenv("POLYPD_MODELS_DIR");
    bool ok = !models_dir || !*models_dir || add_folder(catalog, models_dir, error);
    for (size_t i = 0; ok && i < COUNT_OF(model_folders); i++) {
        char *folder = shipped_folder(model_folders[i]);
        ok = !folder || add_folder(catalog, folder, error);
        free(folder);
    }
    if (!ok)
        catalog_free(catalog);
    else if (catalog->count > 1)
        qsort(catalog->entries, catalog->count, sizeof *catalog->entries, compare_entries);
    return ok;
}

void catalog_free(Catalog *catalog)
{
    for (size_t i = 0; i < catalog->count; i++) {
        free(catalog->entries[i].name);
        free(catalog->entries[i].path);
    }
    for (size_t i = 0; i < catalog->folder_count; i++)
        free(catalog->folders[i]);
    free(catalog->entries);
    free(catalog->folders);
    *catalog = (Catalog){0};
}

static void explain_missing(const Catalog *catalog, const char *name, Error *error)
{
    Buffer text = {0};
    if (name)
        buffer_printf(&text, "there is no model called '%.100s'", name);
    else
        buffer_printf(&text, "there is no default model (polyp or polyp-fast)");
    buffer_printf(&text, catalog->count ? "; the known ones are " : "; none is installed");
    for (size_t i = 0; i < catalog->count; i++)
        buffer_printf(&text, "%s%s", i ? ", " : "", catalog->entries[i].name);
    error_set(error, ERROR_NOT_FOUND, "%s", (char *)text.data);
    buffer_free(&text);
}

const CatalogEntry *catalog_find(const Catalog *catalog, const char *name, Error *error)
{
    const CatalogEntry *entry = name ? find_entry(catalog, name) : NULL;
    for (size_t i = 0; !name && !entry && i < COUNT_OF(default_names); i++)
        entry = find_entry(catalog, default_names[i]);
    if (!entry)
        explain_missing(catalog, name, error);
    return entry;
}

char *catalog_locate(const char *name_or_path, const char *models_dir, Error *error)
{
    if (name_or_path && (strchr(name_or_path, '/') || weight_file_has_extension(name_or_path)))
        return xstrdup(name_or_path);

    Catalog catalog;
    if (!catalog_scan(&catalog, models_dir, error))
        return NULL;
    const CatalogEntry *entry = catalog_find(&catalog, name_or_path, error);
    char *path = NULL;
    if (entry)
        path = xstrdup(entry->path);
    else if (name_or_path && file_exists(name_or_path))
        path = xstrdup(name_or_path);
    catalog_free(&catalog);
    return path;
}

Model *catalog_open(const char *name_or_path, const char *models_dir, Error *error)
{
    char *path = catalog_locate(name_or_path, models_dir, error);
    Model *model = path ? weight_file_load(path, error) : NULL;
    free(path);
    return model;
}

bool catalog_names_ensemble(const char *text, const char *models_dir)
{
    if (!text || !strchr(text, '+'))
        return false;
    g_autofree char *whole = catalog_locate(text, models_dir, &(Error){0});
    return !whole || !file_exists(whole);
}

/* On failure, the members so far are still the caller's to free. */
static bool open_members(char **parts, const char *models_dir, Model **members, size_t *count,
                         bool *flips, Error *error)
{
    for (char **part = parts; *part; part++) {
        if (strcmp(g_strstrip(*part), ENSEMBLE_FLIPS) == 0)
            *flips = true;
        else if (*count == MAX_MEMBERS)
            return failure(error, ERROR_USAGE, "an ensemble has at most %d models", MAX_MEMBERS);
        else if (!(members[(*count)++] = catalog_open(*part, models_dir, error)))
            return false;
    }
    return *count > 0 || failure(error, ERROR_USAGE, "an ensemble needs a model");
}

Model *catalog_open_to_run(const char *text, const char *models_dir, Error *error)
{
    if (!catalog_names_ensemble(text, models_dir))
        return catalog_open(text, models_dir, error);
    g_auto(GStrv) parts = g_strsplit(text, "+", 0);
    Model **members = xcalloc(MAX_MEMBERS, sizeof(Model *));
    size_t count = 0;
    bool flips = false;
    if (open_members(parts, models_dir, members, &count, &flips, error))
        return ensemble_create(members, count, flips, error);
    for (size_t i = 0; i < count; i++)
        model_free(members[i]);
    free(members);
    return NULL;
}

char *catalog_path_in(const char *folder, const char *name)
{
    return xasprintf("%s/%s" WEIGHT_FILE_EXTENSION, folder, name);
}

char *catalog_recipe_path(const char *name)
{
    for (size_t i = 0; !strchr(name, '/') && i < COUNT_OF(recipe_folders); i++) {
        char *folder = shipped_folder(recipe_folders[i]);
        char *path = folder ? xasprintf("%s/%s.recipe", folder, name) : NULL;
        free(folder);
        if (path && file_exists(path))
            return path;
        free(path);
    }
    return NULL;
}
