#include "base/file.h"

#include <errno.h>
#include <fcntl.h>
#include <ftw.h>
#include <libgen.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/memory.h"

enum {
    READ_STEP = 1 << 16,
    MAX_OPEN_FOLDERS = 16,
};

static bool read_all(int file, const char *path, size_t max_size, Buffer *contents, Error *error)
{
    struct stat status;
    if (fstat(file, &status) != 0)
        return failure_errno(error, "cannot read %s", path);

    /* A pipe reports no size, so the limit is checked on what arrives as well. */
    size_t expected = (size_t)status.st_size, total = 0;
    while (expected <= max_size && total <= max_size) {
        size_t room = total <= expected ? expected - total + 1 : READ_STEP;
        ssize_t got = read(file, buffer_reserve(contents, room), room);
        if (got == 0)
            return true;
        if (got < 0 && errno != EINTR)
            return failure_errno(error, "cannot read %s", path);
        if (got > 0) {
            contents->size += (size_t)got;
            total += (size_t)got;
        }
    }
    return failure(error, ERROR_TOO_LARGE, "%s is larger than the limit of %zu bytes", path,
                   max_size);
}

bool file_read(const char *path, size_t max_size, Buffer *contents, Error *error)
{
    int file = open(path, O_RDONLY | O_CLOEXEC);
    if (file < 0)
        return failure_errno(error, "cannot open %s", path);
    bool ok = read_all(file, path, max_size, contents, error);
    close(file);
    return ok;
}

static bool write_new_file(const char *path, Bytes contents, WriteMode mode)
{
    FILE *file = fopen(path, "wbe");
    if (!file)
        return false;
    bool ok = (mode != WRITE_SECRET || fchmod(fileno(file), S_IRUSR | S_IWUSR) == 0) &&
              (contents.size == 0 || fwrite(contents.data, contents.size, 1, file) == 1);
    if (ok && mode != WRITE_ATOMIC)
        ok = fflush(file) == 0 && fsync(fileno(file)) == 0;
    return fclose(file) == 0 && ok;
}

static char *parent_of(const char *path)
{
    char *copy = xstrdup(path);
    char *parent = xstrdup(dirname(copy));
    free(copy);
    return parent;
}

static bool sync_path(const char *path)
{
    int file = open(path, O_RDONLY | O_CLOEXEC);
    if (file < 0)
        return false;
    bool ok = fsync(file) == 0;
    close(file);
    return ok;
}

bool file_write(const char *path, Bytes contents, WriteMode mode, Error *error)
{
    char *parent = parent_of(path);
    /* Not named by process: shards in separate containers share both folders and process ids. */
    char *temporary = xasprintf("%s/.polypd-%08x%08x.tmp", parent, arc4random(), arc4random());
    bool ok = write_new_file(temporary, contents, mode) && rename(temporary, path) == 0 &&
              (mode == WRITE_ATOMIC || sync_path(parent));
    if (!ok) {
        error_set_errno(error, "cannot write %s", path);
        unlink(temporary);
    }
    free(temporary);
    free(parent);
    return ok;
}

bool file_move(const char *from, const char *to, Error *error)
{
    char *parent = parent_of(to);
    bool ok = (sync_path(from) && rename(from, to) == 0 && sync_path(parent)) ||
              failure_errno(error, "cannot write %s", to);
    free(parent);
    return ok;
}

bool file_exists(const char *path)
{
    return access(path, F_OK) == 0;
}

bool is_directory(const char *path)
{
    struct stat status;
    return stat(path, &status) == 0 && S_ISDIR(status.st_mode);
}

bool make_directories(const char *path, Error *error)
{
    if (is_directory(path))
        return true;
    if (!make_parent_directories(path, error))
        return false;
    if (mkdir(path, 0777) != 0 && !(errno == EEXIST && is_directory(path)))
        return failure_errno(error, "cannot create the folder %s", path);
    return true;
}

bool make_parent_directories(const char *path, Error *error)
{
    char *parent = parent_of(path);
    bool ok = strcmp(parent, path) == 0 || make_directories(parent, error);
    free(parent);
    return ok;
}

static int remove_entry(const char *path, const struct stat *status, int type, struct FTW *place)
{
    (void)status, (void)type, (void)place;
    return remove(path);
}

bool remove_tree(const char *path, Error *error)
{
    return nftw(path, remove_entry, MAX_OPEN_FOLDERS, FTW_DEPTH | FTW_PHYS) == 0 ||
           errno == ENOENT || failure_errno(error, "cannot remove %s", path);
}

const char *path_name(const char *path)
{
    const char *slash = strrchr(path, '/');
    return slash ? slash + 1 : path;
}

const char *path_extension(const char *path)
{
    const char *name = path_name(path);
    const char *dot = strrchr(name, '.');
    return dot && dot != name ? dot : name + strlen(name);
}
