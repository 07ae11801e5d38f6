/* Whole files, read with a limit and written atomically. Errors name the path. */
#pragma once

#include "base/buffer.h"

/* Appends the file to `contents`, which the caller frees whatever the outcome. */
bool file_read(const char *path, size_t max_size, Buffer *contents, Error *error);

typedef enum {
    WRITE_ATOMIC,  /* a killed process leaves the old file or the new one */
    WRITE_DURABLE, /* so does a power cut: for what would take hours to make again */
    WRITE_SECRET,  /* durable, and only its owner may read it */
} WriteMode;

bool file_write(const char *path, Bytes contents, WriteMode mode, Error *error);

/* Renames a finished file, durably, and over any other of that name. */
bool file_move(const char *from, const char *to, Error *error);

bool file_exists(const char *path);
bool is_directory(const char *path);

/* Like `mkdir -p`, of the path itself or of the folder that will hold it. */
bool make_directories(const char *path, Error *error);
bool make_parent_directories(const char *path, Error *error);

/* Like `rm -rf`: it follows no link, and a path that is not there is no failure. */
bool remove_tree(const char *path, Error *error);

/* What follows the last slash. */
const char *path_name(const char *path);

/* The name's last dot and what follows it, or the empty end of the path. */
const char *path_extension(const char *path);
