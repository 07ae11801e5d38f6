/* Overlap is judged by what files are (device and inode), and not by what they are called, so no
 * link, mount or letter case can hide it. Overlaps and collisions are looked for among all frames,
 * since each shard could otherwise destroy what another reads or writes. */
#include "cli/segment_plan.h"

#include <errno.h>
#include <glib.h>
#include <string.h>
#include <sys/stat.h>

#include "base/file.h"
#include "cli/segment_output.h"
#include "datasets/layout.h"

/* To be freed; NULL if there is no such file. */
static char *identity_of(const char *path)
{
    struct stat status;
    if (stat(path, &status) != 0)
        return NULL;
    return xasprintf("%jx:%jx", (uintmax_t)status.st_dev, (uintmax_t)status.st_ino);
}

static bool is_same_file(const char *a, const char *b)
{
    g_autofree char *first = identity_of(a), *second = identity_of(b);
    return first && g_strcmp0(first, second) == 0;
}

/* Like realpath(), for a path whose end may not exist yet. */
static char *resolve(const char *path)
{
    char *real = realpath(path, NULL);
    if (real)
        return real;
    g_autofree char *parent = g_path_get_dirname(path);
    if (strcmp(parent, path) == 0)
        return xstrdup(path);
    g_autofree char *real_parent = resolve(parent);
    char *joined = g_canonicalize_filename(path_name(path), real_parent);
    real = realpath(joined, NULL); /* "new/../old" has come back to what exists */
    if (!real)
        return joined;
    free(joined);
    return real;
}

static void find_frames(Worklist *list, const char *input)
{
    if (is_directory(input))
        frames_find(&list->frames, input, &list->arena, &list->unusable);
    else if (!file_exists(input))
        problems_add(&list->unusable, "cannot open %s: %s", input, strerror(errno));
    else
        files_add(&list->frames, input, &list->arena, &list->unusable);
}

/* A file that was named twice, or also through its folder, is one frame. */
static void drop_repeats(FileList *frames)
{
    size_t kept = 0;
    for (size_t i = 0; i < frames->count; i++) {
        const NamedFile *frame = &frames->files[i], *last = kept ? &frames->files[kept - 1] : NULL;
        if (!last || strcmp(last->name, frame->name) != 0 || !is_same_file(last->path, frame->path))
            frames->files[kept++] = *frame;
    }
    frames->count = kept;
}

typedef struct {
    GHashTable *inputs;  /* the path of each input file and folder, by its identity */
    GHashTable *folders; /* the folders that outputs go to, once they have been checked */
    GHashTable *outputs; /* the frame that each output is for, by the output's folded path */
    Problems *problems;
} Guard;

static void guard_input(Guard *guard, const char *path)
{
    char *identity = identity_of(path);
    if (identity)
        g_hash_table_insert(guard->inputs, identity, (char *)path);
}

static const char *input_at(const Guard *guard, const char *path)
{
    g_autofree char *identity = identity_of(path);
    return identity ? g_hash_table_lookup(guard->inputs, identity) : NULL;
}

static bool check_outside_inputs(Guard *guard, const char *folder)
{
    g_autofree char *ancestor = resolve(folder);
    for (char *end = ancestor + strlen(ancestor); end; end = strrchr(ancestor, '/')) {
        *end = '\0';
        const char *input = input_at(guard, *ancestor ? ancestor : "/");
        if (input) {
            problems_add(guard->problems, "the output folder %s overlaps the input %s", folder,
                         input);
            return false;
        }
    }
    return true;
}

static void check_no_input(Guard *guard, const char *path)
{
    const char *input = input_at(guard, path);
    if (input)
        problems_add(guard->problems, "the output %s overlaps the input %s", path, input);
}

/* Names are folded because the output may be on a disk that ignores letter case. */
static bool check_unclaimed(Guard *guard, const char *path, const NamedFile *frame)
{
    g_autofree char *key = name_fold(path);
    const NamedFile *rival = g_hash_table_lookup(guard->outputs, key);
    if (rival) {
        problems_add(guard->problems, "%s and %s would both be written to %s", rival->path,
                     frame->path, path);
        return false;
    }
    g_hash_table_insert(guard->outputs, g_steal_pointer(&key), (NamedFile *)frame);
    return true;
}

static void check_outputs_of(Guard *guard, const NamedFile *frame, const char *out, unsigned wanted)
{
    for (int i = OUTPUT_KINDS - 1; i >= 0; i--) {
        if (!output_is_wanted(&output_kinds[i], wanted))
            continue;
        g_autofree char *path = output_path(out, frame->name, &output_kinds[i]);
        if (!check_unclaimed(guard, path, frame))
            return;
        check_no_input(guard, path);
        char *folder = g_path_get_dirname(path);
        if (g_hash_table_add(guard->folders, folder))
            check_outside_inputs(guard, folder);
    }
}

static void check_overlaps(const Worklist *list, const Order *order, Problems *problems)
{
    g_autoptr(GHashTable) inputs = g_hash_table_new_full(g_str_hash, g_str_equal, free, NULL);
    g_autoptr(GHashTable) folders = g_hash_table_new_full(g_str_hash, g_str_equal, free, NULL);
    g_autoptr(GHashTable) outputs = g_hash_table_new_full(g_str_hash, g_str_equal, free, NULL);
    Guard guard = {inputs, folders, outputs, problems};
    for (size_t i = 0; i < order->inputs.count; i++)
        guard_input(&guard, order->inputs.items[i]);
    for (size_t i = 0; i < list->frames.count; i++)
        guard_input(&guard, list->frames.files[i].path);

    if (order->scores)
        check_no_input(&guard, order->scores);
    if (!check_outside_inputs(&guard, list->out))
        return;
    for (size_t i = 0; i < list->frames.count; i++)
        check_outputs_of(&guard, &list->frames.files[i], list->out, order->wanted);
}

static void keep_shard(FileList *frames, Shard shard)
{
    size_t kept = 0;
    for (size_t i = 0; i < frames->count; i++)
        if (shard_holds(shard, i))
            frames->files[kept++] = frames->files[i];
    frames->count = kept;
}

static void check_replaceable(const Worklist *list, unsigned wanted, Problems *problems)
{
    for (size_t i = 0; i < list->frames.count; i++) {
        for (const OutputKind *kind = output_kinds; kind < output_kinds + OUTPUT_KINDS; kind++) {
            g_autofree char *path = output_path(list->out, list->frames.files[i].name, kind);
            if (output_is_wanted(kind, wanted) &&
                output_inspect(path, NULL, NULL) == OUTPUT_FOREIGN)
                problems_add(problems, "%s is not polypd's, or has been edited", path);
        }
    }
}

bool worklist_make(Worklist *list, const Order *order, Problems *problems, Error *error)
{
    *list = (Worklist){0};
    list->out = arena_adopt(&list->arena, resolve(order->out));
    if (!is_directory(list->out) &&
        (file_exists(list->out) || file_kind(order->out) == FILE_PICTURE))
        return failure(error, ERROR_CONFLICT,
                       "--out names the folder for the masks, not a file like %s", order->out);

    for (size_t i = 0; i < order->inputs.count; i++)
        find_frames(list, order->inputs.items[i]);
    if (list->frames.count == 0)
        return failure(error, ERROR_NOT_FOUND, "found no JPEG, PNG, TIFF, WebP or BMP file");
    files_sort(&list->frames);
    drop_repeats(&list->frames);

    check_overlaps(list, order, problems);
    if (problems->count > 0) {
        return failure(error, ERROR_CONFLICT,
                       "nothing was written: each frame needs its own output, outside the inputs");
    }
    keep_shard(&list->frames, order->shard);
    if (!order->overwrite)
        check_replaceable(list, order->wanted, problems);
    if (problems->count > 0) {
        return failure(error, ERROR_CONFLICT,
                       "nothing was written: choose another --out, or pass --overwrite");
    }
    return true;
}

void worklist_free(Worklist *list)
{
    files_free(&list->frames);
    problems_free(&list->unusable);
    arena_free(&list->arena);
}
