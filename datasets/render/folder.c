#include "datasets/render/folder.h"

#include <dirent.h>
#include <inttypes.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdio.h>
#include <string.h>
#include <strings.h>
#include <sys/stat.h>

#include "base/file.h"
#include "base/threads.h"
#include "datasets/render/render.h"
#include "imaging/png.h"

#define FILE_NAME "%06zu.png"

typedef enum {
    PART_IMAGE,
    PART_MASK,
    PART_DEPTH,
    PARTS,
} Part;

static const char *const PART_FOLDERS[PARTS] = {"images", "masks", "depth"};
static const char NOTE_KEYWORD[] = "Source";

typedef struct {
    const RenderJob *job;
    char *note;
    bool (*present)[PARTS]; /* by frame */
    size_t *missing, missing_count, done;
    Textures *textures;
    atomic_bool failed;
    Error *error;
    pthread_mutex_t reporting; /* guards `done` and the progress callback */
} Batch;

/* Judges one entry of a part's folder, or with PARTS, of the data set's own. */
typedef bool Inspector(Batch *batch, const char *path, Part part);

/* What file browsers and a killed run leave behind. Readers of data sets pass over it too. */
static bool is_litter(const char *name)
{
    return name[0] == '.' || strcasecmp(name, "Thumbs.db") == 0;
}

static bool inspect_entries(Batch *batch, const char *folder, Part part, Inspector *inspect)
{
    DIR *listing = opendir(folder);
    if (!listing)
        return failure_errno(batch->error, "cannot read the folder %s", folder);
    bool ok = true;
    for (struct dirent *entry; ok && (entry = readdir(listing));) {
        char *path = xasprintf("%s/%s", folder, entry->d_name);
        ok = is_litter(entry->d_name) || inspect(batch, path, part);
        free(path);
    }
    closedir(listing);
    return ok;
}

static bool refuse(const Batch *batch, const char *path, const char *reason)
{
    return failure(batch->error, ERROR_CONFLICT, "%s %s; choose a new or empty folder", path,
                   reason);
}

/* To be freed; NULL for anything but a PNG file with a note. */
static char *read_note(const char *path)
{
    struct stat status;
    FILE *file = stat(path, &status) == 0 && S_ISREG(status.st_mode) ? fopen(path, "rbe") : NULL;
    if (!file)
        return NULL;
    uint8_t start[PNG_NOTE_WITHIN];
    size_t size = fread(start, 1, sizeof start, file);
    fclose(file);
    return png_find_note((Bytes){start, size}, NOTE_KEYWORD);
}

static bool inspect_file(Batch *batch, const char *path, Part part)
{
    size_t index = strtoul(path_name(path), NULL, 10);
    char *name = xasprintf(FILE_NAME, index), *note = read_note(path);
    bool ok = true;
    if (!note || strcmp(name, path_name(path)) != 0)
        ok = refuse(batch, path, "is not a rendered frame");
    else if (strcmp(note, batch->note) != 0)
        ok = refuse(batch, path, "was not made with this --seed, --size, --scope and renderer");
    else if (index >= (size_t)batch->job->count)
        ok = refuse(batch, path, "is past --count");
    else
        batch->present[index][part] = true;
    free(note);
    free(name);
    return ok;
}

static bool inspect_part(Batch *batch, const char *path, Part none)
{
    (void)none;
    for (Part part = 0; part < PARTS; part++)
        if (strcmp(path_name(path), PART_FOLDERS[part]) == 0)
            return inspect_entries(batch, path, part, inspect_file);
    return refuse(batch, path, "is not part of a rendered data set");
}

/* Lists the frames that are still to be made. */
static bool survey(Batch *batch)
{
    const char *folder = batch->job->folder;
    if (file_exists(folder) && !inspect_entries(batch, folder, PARTS, inspect_part))
        return false;
    for (size_t index = 0; index < (size_t)batch->job->count; index++)
        if (memchr(batch->present[index], false, PARTS))
            APPEND(batch->missing, batch->missing_count) = index;
    return true;
}

static bool make_part_folders(const Batch *batch)
{
    bool ok = true;
    for (Part part = 0; ok && part < PARTS; part++) {
        char *path = xasprintf("%s/%s", batch->job->folder, PART_FOLDERS[part]);
        ok = make_directories(path, batch->error);
        free(path);
    }
    return ok;
}

static bool write_part(const Batch *batch, const RenderedFrame *frame, size_t index, Part part,
                       Error *error)
{
    Size size = {frame->size, frame->size};
    Buffer png = {0};
    if (part == PART_IMAGE)
        png_encode_image(&(Image){size, frame->rgb}, &png);
    else if (part == PART_MASK)
        png_encode_grey8(frame->mask, size, &png);
    else
        png_encode_grey16(frame->depth, size, &png);
    png_add_note(&png, NOTE_KEYWORD, batch->note);

    char *path = xasprintf("%s/%s/" FILE_NAME, batch->job->folder, PART_FOLDERS[part], index);
    bool ok = file_write(path, buffer_bytes(&png), WRITE_ATOMIC, error);
    free(path);
    buffer_free(&png);
    return ok;
}

static void make_frame(void *context, size_t task, int thread)
{
    (void)thread;
    Batch *batch = context;
    if (batch->failed)
        return;
    const RenderJob *job = batch->job;
    size_t index = batch->missing[task];
    Arena arena = {0};
    RenderedFrame frame =
        render_frame(batch->textures, job->seed, index, job->size, job->scope, &arena);
    Error error;
    bool ok = true;
    for (Part part = 0; ok && part < PARTS; part++)
        ok = batch->present[index][part] || write_part(batch, &frame, index, part, &error);
    arena_free(&arena);

    if (!ok && !atomic_exchange(&batch->failed, true))
        *batch->error = error;
    if (ok && job->on_progress) {
        pthread_mutex_lock(&batch->reporting);
        job->on_progress(job->context, ++batch->done, batch->missing_count);
        pthread_mutex_unlock(&batch->reporting);
    }
}

bool render_folder(const RenderJob *job, size_t *rendered, Error *error)
{
    Batch batch = {
        .job = job,
        .error = error,
        .present = xcalloc(job->count, sizeof *batch.present),
        .reporting = PTHREAD_MUTEX_INITIALIZER,
    };
    bool usual = job->scope == SCOPE_WHITE_LIGHT;
    batch.note =
        xasprintf("polypd render, version %d, seed %" PRIu64 ", size %d%s%s", RENDER_VERSION,
                  job->seed, job->size, usual ? "" : ", ", usual ? "" : scope_names[job->scope]);
    bool ok = survey(&batch) && make_part_folders(&batch);
    if (ok) {
        batch.textures = textures_create();
        parallel_for(job->threads, batch.missing_count, make_frame, &batch);
    }
    *rendered = batch.missing_count;
    free(batch.textures);
    free(batch.missing);
    free(batch.present);
    free(batch.note);
    return ok && !batch.failed;
}
