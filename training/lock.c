#include "training/lock.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/memory.h"

static bool was_removed(int file)
{
    struct stat status;
    return fstat(file, &status) == 0 && status.st_nlink == 0;
}

bool lock_take(Lock *lock, const char *path, Error *error)
{
    for (;;) {
        int file = open(path, O_RDWR | O_CREAT | O_CLOEXEC, 0666);
        if (file < 0)
            return failure_errno(error, "cannot create %s", path);
        if (flock(file, LOCK_EX | LOCK_NB) != 0) {
            if (errno == EWOULDBLOCK)
                error_set(error, ERROR_CONFLICT, "another run is training it now");
            else
                error_set_errno(error, "cannot lock %s", path);
            close(file);
            return false;
        }
        /* The last holder may have removed the file between our opening and locking it. */
        if (!was_removed(file)) {
            *lock = (Lock){xstrdup(path), file};
            return true;
        }
        close(file);
    }
}

void lock_release(Lock *lock)
{
    if (!lock->path)
        return;
    unlink(lock->path);
    close(lock->file);
    free(lock->path);
    *lock = (Lock){0};
}
