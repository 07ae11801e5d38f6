/* An export knows its pictures by paths on another machine, by URLs, or by names that the tool has
 * changed. A file fits if its path below the folder ends in the export's, or the export's in it. So
 * `a/1.jpg` finds `1.jpg` or `old/a/1.jpg`, but never `b/1.jpg`. The strictest spelling wins. */
#include "datasets/exports/locator.h"

#include <glib.h>
#include <string.h>

#include "base/file.h"
#include "datasets/layout.h"

enum {
    TAG_DIGITS = 8
};

typedef enum {
    SPELLING_EXACT,
    SPELLING_PLAIN, /* in any letter case, and as Label Studio cleans the names of uploads */
    SPELLING_STEM,  /* and with any extension */
    SPELLING_COUNT,
} Spelling;

typedef struct {
    GHashTable *paths, *tails; /* to Located; a tail is what follows any slash of a path */
} Index;

struct Locator {
    FileList files;
    Spelling spellings;            /* how many may be tried */
    Index indices[SPELLING_COUNT]; /* each made when it is first needed */
};

/* Label Studio puts "1f3a9c0e-" before the name of an upload, and "1f3a9c0e__" in its exports. */
static const char *after_tag(const char *name, const char *separator)
{
    bool tagged = strspn(name, "0123456789abcdef") == TAG_DIGITS &&
                  g_str_has_prefix(name + TAG_DIGITS, separator);
    return tagged ? name + TAG_DIGITS + strlen(separator) : name;
}

/* To be freed. */
static char *spell(const char *path, Spelling spelling)
{
    if (spelling == SPELLING_EXACT)
        return xstrdup(path);
    char *key = name_fold(path), *name = (char *)path_name(key), *end = name;
    for (const char *c = after_tag(name, "__"); *c; c++) {
        if (!g_ascii_ispunct(*c) || strchr("-_.", *c))
            *end++ = *c == ' ' ? '_' : *c;
    }
    *end = '\0';
    if (spelling == SPELLING_STEM && file_kind(key) != FILE_OTHER)
        *(char *)path_extension(key) = '\0';
    return key;
}

static void enter(GHashTable *table, const char *key, const NamedFile *file)
{
    Located *entry = g_hash_table_lookup(table, key);
    if (!entry)
        g_hash_table_insert(table, xstrdup(key), g_memdup2(&(Located){file}, sizeof *entry));
    else if (!entry->rival)
        entry->rival = file;
}

static const Index *index_for(Locator *locator, Spelling spelling)
{
    Index *index = &locator->indices[spelling];
    if (index->paths)
        return index;
    index->paths = g_hash_table_new_full(g_str_hash, g_str_equal, free, free);
    index->tails = g_hash_table_new_full(g_str_hash, g_str_equal, free, free);
    for (size_t i = 0; i < locator->files.count; i++) {
        const NamedFile *file = &locator->files.files[i];
        g_autofree char *path = g_strconcat(file->name, path_extension(file->path), NULL);
        g_autofree char *key = spell(path, spelling);
        enter(index->paths, key, file);
        for (const char *slash = strchr(key, '/'); slash; slash = strchr(slash + 1, '/'))
            enter(index->tails, slash + 1, file);
    }
    return index;
}

static const Located *look_up(const Index *index, const char *key, bool whole)
{
    const Located *found = g_hash_table_lookup(index->paths, key);
    if (!found)
        found = g_hash_table_lookup(index->tails, key);
    for (const char *slash = strchr(key, '/'); slash && !found && !whole;
         slash = strchr(slash + 1, '/'))
        found = g_hash_table_lookup(index->paths, slash + 1);
    return found;
}

/* The path that a URL stands for, to be freed. */
static char *decode(const char *reference)
{
    const char *query = strchr(reference, '?');
    g_autofree char *path = g_strndup(reference, strcspn(reference, "?"));
    g_autoptr(GHashTable) parameters =
        query ? g_uri_parse_params(query + 1, -1, "&", G_URI_PARAMS_PARSE_RELAXED, NULL) : NULL;
    static const char *const holders[] = {"d", "filepath"}; /* in Label Studio's own URLs */
    for (size_t i = 0; parameters && i < COUNT_OF(holders); i++) {
        const char *held = g_hash_table_lookup(parameters, holders[i]);
        if (held)
            return xstrdup(held);
    }
    char *unescaped = g_uri_unescape_string(path, NULL);
    return unescaped ? unescaped : g_steal_pointer(&path);
}

bool names_picture(const char *reference)
{
    g_autofree char *path = decode(reference);
    return file_kind(path) == FILE_PICTURE || file_kind(path) == FILE_FOREIGN_PICTURE;
}

/* What the picture may be called here, likeliest first. */
static GPtrArray *guesses_for(const Drawing *drawing)
{
    GPtrArray *guesses = g_ptr_array_new_with_free_func(free);
    char *written = g_strdelimit(xstrdup(drawing->picture), "\\", '/');
    char *decoded = g_strdelimit(decode(drawing->picture), "\\", '/');
    if (drawing->subset)
        g_ptr_array_add(guesses, g_build_filename(drawing->subset, written, NULL));
    g_ptr_array_add(guesses, written);
    g_ptr_array_add(guesses, decoded);

    /* The folders of an upload are the tool's, and say nothing of the user's. */
    const char *name = path_name(decoded), *untagged = after_tag(after_tag(name, "__"), "-");
    if (untagged != name) {
        g_ptr_array_add(guesses, xstrdup(name));
        g_ptr_array_add(guesses, xstrdup(untagged));
    }
    return guesses;
}

Located locator_find(Locator *locator, const Drawing *drawing)
{
    g_autoptr(GPtrArray) guesses = guesses_for(drawing);
    for (Spelling spelling = 0; spelling < locator->spellings; spelling++) {
        for (unsigned i = 0; i < guesses->len; i++) {
            g_autofree char *key = spell(guesses->pdata[i], spelling);
            const Located *found =
                look_up(index_for(locator, spelling), key, i == 0 && drawing->subset);
            if (found)
                return *found;
        }
    }
    return (Located){0};
}

Locator *locator_open(const char *folder, bool only_frames, Arena *arena)
{
    Locator *locator = xcalloc(1, sizeof *locator);
    locator->spellings = only_frames ? SPELLING_COUNT : SPELLING_STEM;
    /* What cannot be read matters only if the export names it, and then that is said. */
    Problems unreadable = {0};
    frames_find(&locator->files, folder, arena, &unreadable);
    problems_free(&unreadable);
    files_sort(&locator->files);
    return locator;
}

void locator_close(Locator *locator)
{
    for (Index *index = locator->indices; index < locator->indices + SPELLING_COUNT; index++) {
        g_clear_pointer(&index->paths, g_hash_table_unref);
        g_clear_pointer(&index->tails, g_hash_table_unref);
    }
    files_free(&locator->files);
    free(locator);
}
