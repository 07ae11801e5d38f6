/* The data directory: all that the service stores. One service at a time owns it.
 *
 * Whatever is added is first made and checked in `scratch`, then renamed into place. So a crash or
 * a full disk leaves nothing half made, except in `scratch`, which is emptied at each start. */
#pragma once

#include "base/error.h"

enum {
    MAX_STORED_NAME = 64
};

/* Every path is absolute. A zeroed DataDir is closed. */
typedef struct {
    char *path;
    char *datasets; /* a folder for each */
    char *models;   /* a weight file for each */
    char *jobs;     /* the queue, and a folder for each job */
    char *scratch;
    int lock;
} DataDir;

/* $XDG_DATA_HOME/polypd or ~/.local/share/polypd, to be freed. NULL if neither is set. */
char *data_dir_default(void);

/* Creates what is missing, for this user alone. If another service has it, ERROR_CONFLICT. The
 * caller closes it whatever the outcome. */
bool data_dir_open(DataDir *dir, const char *path, Error *error);
void data_dir_close(DataDir *dir);

/* A path in `scratch` that nothing has yet, to be freed. */
char *data_dir_scratch_path(const DataDir *dir);

/* Whether a caller may give this name to a data set or a model, which is what `kind` says. Such a
 * name is safe as a file's name, in a URL and on a command line. */
bool stored_name_check(const char *kind, const char *name, Error *error);
