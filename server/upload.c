/* A write can block for as long as the disk is behind, which an HTTP thread must not. So pieces are
 * gathered into batches, and the connection is suspended while another thread writes each. That
 * also slows the client to the pace of the disk. */
#include "server/upload.h"

#include <stdio.h>
#include <sys/statvfs.h>
#include <unistd.h>

#include "base/memory.h"

enum {
    BATCH_BYTES = 1 << 20
};

struct Upload {
    Work work; /* first, so that a Work is its Upload */
    Workers *writers;
    struct MHD_Connection *connection;
    UploadTerms terms;
    char *path;

    /* The HTTP thread's. libmicrohttpd may deliver a few more pieces after a suspension. */
    Buffer arriving;
    size_t size;
    bool refused;

    /* A writer's, while the connection is suspended. */
    Buffer batch;
    FILE *file;
    Error error;
};

static bool check_size(const UploadTerms *terms, size_t size, Error *error)
{
    return size <= terms->max_size ||
           failure(error, ERROR_TOO_LARGE, "the body is larger than the limit of %zu bytes (%s)",
                   terms->max_size, terms->limit_name);
}

static bool check_space(const char *folder, size_t size, Error *error)
{
    struct statvfs disk;
    if (statvfs(folder, &disk) != 0)
        return failure(error, ERROR_SYSTEM, "cannot store the body: %m");
    size_t space = disk.f_bavail * disk.f_frsize;
    return size <= space ||
           failure(error, ERROR_NO_SPACE, "the body has %zu bytes, and the disk has room for %zu",
                   size, space);
}

Upload *upload_begin(const UploadTerms *terms, size_t announced, struct MHD_Connection *connection,
                     Workers *writers, Error *error)
{
    if (!check_size(terms, announced, error) || !check_space(terms->folder, announced, error))
        return NULL;
    char *path = xasprintf("%s/upload-%08x%08x", terms->folder, arc4random(), arc4random());
    FILE *file = fopen(path, "wbxe");
    if (!file) {
        error_set_errno(error, "cannot store the body");
        free(path);
        return NULL;
    }
    Upload *upload = xmalloc(sizeof *upload);
    *upload = (Upload){
        .writers = writers, .connection = connection, .terms = *terms, .path = path, .file = file};
    return upload;
}

static void write_out(Upload *upload, Buffer *bytes)
{
    if (!upload->error.kind && bytes->size > 0 &&
        (fwrite(bytes->data, bytes->size, 1, upload->file) != 1 || fflush(upload->file) != 0))
        error_set_errno(&upload->error, "cannot store the body");
    bytes->size = 0;
}

/* The space is given back at once, though the rest of the body may take long to arrive. */
static void write_batch(Work *work, int worker, bool alone)
{
    (void)worker, (void)alone;
    Upload *upload = (Upload *)work;
    write_out(upload, &upload->batch);
    if (upload->error.kind && ftruncate(fileno(upload->file), 0) != 0)
        unlink(upload->path);
}

static void resume(Work *work)
{
    Upload *upload = (Upload *)work;
    if (upload->batch.size > 0)
        error_set(&upload->error, ERROR_SYSTEM, "the service is stopping");
    MHD_resume_connection(upload->connection);
}

static bool check_writes(const Upload *upload, Error *error)
{
    if (upload->error.kind)
        *error = upload->error;
    return !upload->error.kind;
}

static bool hand_over_batch(Upload *upload, Error *error)
{
    if (!check_writes(upload, error))
        return false;
    Buffer emptied = upload->batch;
    upload->batch = upload->arriving;
    upload->arriving = emptied;

    upload->work = (Work){.run = write_batch, .finish = resume};
    MHD_suspend_connection(upload->connection);
    if (!workers_submit(upload->writers, &upload->work))
        resume(&upload->work);
    return true;
}

bool upload_receive(Upload *upload, Bytes piece, Error *error)
{
    upload->size += piece.size;
    if (upload->refused)
        return true;
    buffer_append(&upload->arriving, piece.data, piece.size);
    upload->refused = !check_size(&upload->terms, upload->size, error) ||
                      (upload->arriving.size >= BATCH_BYTES && !hand_over_batch(upload, error));
    return !upload->refused;
}

bool upload_is_within_limit(const Upload *upload)
{
    return upload->size <= upload->terms.max_size;
}

bool upload_finish(Upload *upload, Request *request, Error *error)
{
    write_out(upload, &upload->arriving);
    request->file = upload->path;
    request->file_size = upload->size;
    return check_writes(upload, error);
}

static void close_file(Work *work)
{
    Upload *upload = (Upload *)work;
    fclose(upload->file);
    buffer_free(&upload->arriving);
    buffer_free(&upload->batch);
    free(upload->path);
    free(upload);
}

static void do_nothing(Work *work, int worker, bool alone)
{
    (void)work, (void)worker, (void)alone;
}

/* The name goes at once. Freeing gigabytes takes a while, and happens as the file is closed. */
void upload_discard(Upload *upload)
{
    if (!upload)
        return;
    unlink(upload->path);
    upload->work = (Work){.run = do_nothing, .finish = close_file};
    if (!workers_submit(upload->writers, &upload->work))
        close_file(&upload->work);
}
