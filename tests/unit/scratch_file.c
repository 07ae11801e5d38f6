#include "tests/unit/scratch_file.h"

#include <fcntl.h>
#include <glib.h>
#include <unistd.h>

#include "base/file.h"
#include "base/log.h"
#include "base/memory.h"

int scratch_file_create(void **state)
{
    char *path = NULL;
    int file = g_file_open_tmp("polypd-XXXXXX.safetensors", &path, NULL);
    *state = path;
    return file < 0 ? -1 : close(file);
}

int scratch_file_remove(void **state)
{
    int result = unlink(*state);
    g_free(*state);
    return result;
}

static void require(bool ok, const char *path)
{
    if (!ok) {
        log_error("cannot use the temporary file %s", path);
        abort();
    }
}

Buffer scratch_file_read(const char *path)
{
    Buffer contents = {0};
    require(file_read(path, SIZE_MAX, &contents, &(Error){0}), path);
    return contents;
}

void scratch_file_write(const char *path, const void *data, size_t size)
{
    require(file_write(path, (Bytes){data, size}, WRITE_ATOMIC, &(Error){0}), path);
}

void scratch_file_flip(const char *path, size_t offset, uint8_t mask)
{
    int file = open(path, O_RDWR | O_CLOEXEC);
    uint8_t byte = 0;
    require(file >= 0 && pread(file, &byte, 1, offset) == 1, path);
    byte ^= mask;
    require(pwrite(file, &byte, 1, offset) == 1 && close(file) == 0, path);
}
