#include "cli/result_file.h"

#include <errno.h>
#include <stdio.h>
#include <sys/stat.h>

#include "base/file.h"
#include "datasets/files.h"

static bool starts_with(const char *path, const char *signature)
{
    FILE *file = fopen(path, "re");
    if (!file)
        return false;
    while (*signature && getc(file) == *signature)
        signature++;
    fclose(file);
    return !*signature;
}

bool result_file_check(const char *path, const char *signature, bool overwrite, Error *error)
{
    if (file_kind(path) != FILE_OTHER)
        return failure(error, ERROR_CONFLICT, "%s is named like a picture: name another file",
                       path);
    struct stat status;
    if (lstat(path, &status) != 0)
        return errno == ENOENT || failure_errno(error, "cannot write %s", path);
    if (!S_ISREG(status.st_mode))
        return failure(error, ERROR_CONFLICT, "%s is a folder, link or device: name a file", path);
    if (overwrite || status.st_size == 0 || starts_with(path, signature))
        return true;
    return failure(error, ERROR_CONFLICT,
                   "%s holds something else: name another file, or pass --overwrite", path);
}

bool result_file_save(const char *path, const Buffer *contents, Error *error)
{
    return make_parent_directories(path, error) &&
           file_write(path, buffer_bytes(contents), WRITE_ATOMIC, error);
}
