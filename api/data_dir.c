#include "api/data_dir.h"

#include <ctype.h>
#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/file.h"
#include "base/memory.h"

char *data_dir_default(void)
{
    const char *data_home = getenv("XDG_DATA_HOME"), *home = getenv("HOME");
    if (data_home && *data_home)
        return xasprintf("%s/polypd", data_home);
    return home && *home ? xasprintf("%s/.local/share/polypd", home) : NULL;
}

static bool make_private_folder(const char *path, Error *error)
{
    return mkdir(path, S_IRWXU) == 0 || is_directory(path) ||
           failure_errno(error, "cannot create the folder %s", path);
}

/* The kernel releases the lock when its holder dies, so it can never be stale. */
static bool take_lock(DataDir *dir, Error *error)
{
    dir->lock = open(dir->path, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    if (dir->lock >= 0 && flock(dir->lock, LOCK_EX | LOCK_NB) == 0)
        return true;
    if (errno == EWOULDBLOCK)
        return failure(error, ERROR_CONFLICT, "another service is using %s", dir->path);
    return failure_errno(error, "cannot lock %s", dir->path);
}

bool data_dir_open(DataDir *dir, const char *path, Error *error)
{
    *dir = (DataDir){0};
    if (!make_parent_directories(path, error) || !make_private_folder(path, error))
        return false;
    if (!(dir->path = realpath(path, NULL)))
        return failure_errno(error, "cannot open %s", path);
    dir->datasets = xasprintf("%s/datasets", dir->path);
    dir->models = xasprintf("%s/models", dir->path);
    dir->jobs = xasprintf("%s/jobs", dir->path);
    dir->scratch = xasprintf("%s/.polypd-scratch", dir->path);

    /* Each is private in its own right: an operator's directory may be open to others. */
    return take_lock(dir, error) && remove_tree(dir->scratch, error) &&
           make_private_folder(dir->scratch, error) && make_private_folder(dir->datasets, error) &&
           make_private_folder(dir->models, error) && make_private_folder(dir->jobs, error);
}

void data_dir_close(DataDir *dir)
{
    if (dir->path && dir->lock >= 0)
        close(dir->lock);
    free(dir->path);
    free(dir->datasets);
    free(dir->models);
    free(dir->jobs);
    free(dir->scratch);
    *dir = (DataDir){0};
}

char *data_dir_scratch_path(const DataDir *dir)
{
    return xasprintf("%s/%08x%08x", dir->scratch, arc4random(), arc4random());
}

static bool is_letter_or_digit(char c)
{
    return isascii(c) && isalnum(c);
}

bool stored_name_check(const char *kind, const char *name, Error *error)
{
    bool plain = is_letter_or_digit(name[0]) && strlen(name) <= MAX_STORED_NAME;
    for (const char *c = name; *c; c++)
        plain = plain && (is_letter_or_digit(*c) || strchr("._-", *c));
    return plain ||
           failure(error, ERROR_USAGE,
                   "'%.100s' cannot name a %s: use up to %d of A-Z, a-z, 0-9, '.', '_' and "
                   "'-', and start with a letter or a digit",
                   name, kind, MAX_STORED_NAME);
}
