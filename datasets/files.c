#include "datasets/files.h"

#include <dirent.h>
#include <errno.h>
#include <glib.h>
#include <string.h>
#include <sys/stat.h>

#include "base/file.h"

static const char *const PICTURES[] = {".jpg", ".jpeg", ".jpe",  ".jfif", ".png",
                                       ".tif", ".tiff", ".webp", ".bmp",  NULL};
static const char *const FOREIGN_PICTURES[] = {".gif", ".heic", ".heif", ".avif", ".jp2", ".jxl",
                                               ".dcm", ".exr",  ".pgm",  ".ppm",  ".pfm", NULL};
static const char *const VIDEOS[] = {".mp4", ".m4v", ".mov",  ".avi", ".mkv", ".webm",
                                     ".wmv", ".mpg", ".mpeg", ".mts", NULL};
static const char *const LITTER[] = {"__MACOSX", "Thumbs.db",  "desktop.ini",
                                     "@eaDir",   "lost+found", NULL};

static bool is_among(const char *word, const char *const *words)
{
    while (*words && g_ascii_strcasecmp(word, *words) != 0)
        words++;
    return *words;
}

FileKind file_kind(const char *path)
{
    const char *extension = path_extension(path);
    if (is_among(extension, PICTURES))
        return FILE_PICTURE;
    if (is_among(extension, FOREIGN_PICTURES))
        return FILE_FOREIGN_PICTURE;
    return is_among(extension, VIDEOS) ? FILE_VIDEO : FILE_OTHER;
}

static const char *path_join(Arena *arena, const char *folder, const char *name)
{
    return arena_adopt(arena, g_build_filename(folder, name, NULL));
}

char *name_fold(const char *name)
{
    if (g_str_is_ascii(name) || !g_utf8_validate(name, -1, NULL))
        return g_ascii_strdown(name, -1);
    g_autofree char *folded = g_utf8_casefold(name, -1);
    return g_utf8_normalize(folded, -1, G_NORMALIZE_NFC);
}

static int is_visible(const struct dirent *entry)
{
    return entry->d_name[0] != '.' && !is_among(entry->d_name, LITTER);
}

const char **entries_of(const char *folder, Arena *arena, Error *error)
{
    struct dirent **entries;
    int count = scandir(folder, &entries, is_visible, versionsort);
    if (count < 0) {
        error_set_errno(error, "cannot open the folder %s", folder);
        return NULL;
    }
    const char **paths = arena_alloc(arena, (count + 1) * sizeof *paths);
    for (int i = 0; i < count; i++) {
        paths[i] = path_join(arena, folder, entries[i]->d_name);
        free(entries[i]);
    }
    free(entries);
    return paths;
}

const char **subfolders_of(const char *folder, Arena *arena, Error *error)
{
    const char **paths = entries_of(folder, arena, error), **kept = paths;
    if (!paths)
        return NULL;
    for (const char **path = paths; *path; path++) {
        if (is_directory(*path))
            *kept++ = *path;
    }
    *kept = NULL;
    return paths;
}

static void add_file(FileList *list, const char *path, const char *relative, Arena *arena,
                     Problems *problems)
{
    FileKind kind = file_kind(path);
    if (kind == FILE_VIDEO) {
        problems_add(problems, "%s is a video: save its frames as pictures first", path);
        return;
    }
    if (kind == FILE_FOREIGN_PICTURE) {
        problems_add(problems, "%s is not JPEG, PNG, TIFF, WebP or BMP: convert it", path);
        return;
    }
    char *name = g_strndup(relative, path_extension(relative) - relative);
    APPEND(list->files, list->count) = (NamedFile){path, arena_adopt(arena, name)};
}

void files_add(FileList *list, const char *path, Arena *arena, Problems *problems)
{
    add_file(list, arena_adopt(arena, xstrdup(path)), path_name(path), arena, problems);
}

typedef struct {
    FileList *list;
    Arena *arena;
    Problems *problems;
    size_t root_length; /* with its slash */
    GQueue waiting;     /* folders; links come last, so that files go by their real names */
    GHashTable *seen;   /* the real paths of the folders that were searched */
    char *real_root;    /* with its slash */
} Search;

static void visit_file(Search *search, const char *path, bool is_readable_file)
{
    if (file_kind(path) == FILE_OTHER)
        search->list->others++;
    else if (!is_readable_file)
        problems_add(search->problems, "%s is a broken link, or no ordinary file", path);
    else
        add_file(search->list, path, path + search->root_length, search->arena, search->problems);
}

static void visit_entry(Search *search, const char *folder, const struct dirent *entry)
{
    const char *path = path_join(search->arena, folder, entry->d_name);
    if (entry->d_type == DT_REG) {
        visit_file(search, path, true);
        return;
    }
    struct stat status;
    bool exists = stat(path, &status) == 0;
    if (!exists && file_kind(path) == FILE_OTHER)
        problems_add(search->problems, "cannot follow %s: %s", path, strerror(errno));
    else if (!exists || !S_ISDIR(status.st_mode))
        visit_file(search, path, exists && S_ISREG(status.st_mode));
    else if (g_file_test(path, G_FILE_TEST_IS_SYMLINK))
        g_queue_push_tail(&search->waiting, (char *)path);
    else
        g_queue_push_head(&search->waiting, (char *)path);
}

/* Also false for a folder above the one being searched: a link to it would take in its siblings. */
static bool is_first_visit(Search *search, const char *folder)
{
    g_autofree char *resolved = realpath(folder, NULL);
    char *real = g_build_filename(resolved ? resolved : folder, "/", NULL);
    bool is_above = search->real_root && g_str_has_prefix(search->real_root, real);
    if (!search->real_root)
        search->real_root = xstrdup(real);
    return g_hash_table_add(search->seen, real) && !is_above;
}

static void visit_folder(Search *search, const char *folder)
{
    struct dirent **entries;
    int count = scandir(folder, &entries, is_visible, versionsort);
    if (count < 0) {
        problems_add(search->problems, "cannot open the folder %s: %s", folder, strerror(errno));
        return;
    }
    for (int i = 0; i < count; i++) {
        visit_entry(search, folder, entries[i]);
        free(entries[i]);
    }
    free(entries);
}

void files_find_except(FileList *list, const char *folder, FolderTest *is_unwanted, Arena *arena,
                       Problems *problems)
{
    g_autofree char *root = g_build_filename(folder, "/", NULL);
    g_autoptr(GHashTable) seen = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    Search search = {list, arena, problems, strlen(root), G_QUEUE_INIT, seen};
    for (const char *next = folder; next; next = g_queue_pop_head(&search.waiting)) {
        bool wanted = next == folder || !is_unwanted || !is_unwanted(next, arena);
        if (wanted && is_first_visit(&search, next))
            visit_folder(&search, next);
    }
    free(search.real_root);
}

void files_find(FileList *list, const char *folder, Arena *arena, Problems *problems)
{
    files_find_except(list, folder, NULL, arena, problems);
}

static int compare_files(const void *left, const void *right)
{
    const NamedFile *a = left, *b = right;
    int order = strverscmp(a->name, b->name);
    return order ? order : strcmp(a->path, b->path);
}

void files_sort(FileList *list)
{
    if (list->count > 1)
        qsort(list->files, list->count, sizeof *list->files, compare_files);
}

void files_free(FileList *list)
{
    free(list->files);
    *list = (FileList){0};
}
