/* Finding the pictures in a folder as people really keep it. */
#pragma once

#include "base/arena.h"
#include "datasets/problems.h"

/* Far more than a picture within the limit on pixels needs. */
static const size_t MAX_PICTURE_BYTES = (size_t)1 << 30;

/* Going by the extension, which only decides what to look at: readers go by the contents. */
typedef enum {
    FILE_OTHER,
    FILE_PICTURE,
    FILE_FOREIGN_PICTURE, /* GIF, DICOM and so on: not read, but not to be passed over in silence */
    FILE_VIDEO,
} FileKind;

FileKind file_kind(const char *path);

typedef struct {
    const char *path;
    const char *name; /* the path below the folder that was searched, without its extension */
} NamedFile;

/* A zeroed FileList is empty and ready. The strings lie in the arena that it was filled with. */
typedef struct {
    NamedFile *files;
    size_t count;
    size_t others; /* files that were passed over, not counting a file manager's litter */
} FileList;

/* Adds the pictures in a folder and all below it. Links are followed, but no folder is searched
 * twice. What looks like a frame but cannot be used goes to `problems`, as do closed folders. */
void files_find(FileList *list, const char *folder, Arena *arena, Problems *problems);

/* The same, without the subfolders that a test picks out. */
typedef bool FolderTest(const char *folder, Arena *arena);
void files_find_except(FileList *list, const char *folder, FolderTest *is_unwanted, Arena *arena,
                       Problems *problems);

/* Adds one file as if its own folder had been searched, though it need not have an extension. */
void files_add(FileList *list, const char *path, Arena *arena, Problems *problems);

/* By name, with numbers by value, and the same on every machine. */
void files_sort(FileList *list);

void files_free(FileList *list);

/* What is directly within `folder`, or only its folders: sorted, without hidden ones or litter, and
 * ending in NULL. */
const char **entries_of(const char *folder, Arena *arena, Error *error);
const char **subfolders_of(const char *folder, Arena *arena, Error *error);

/* One spelling for names that differ only in letter case, or in how their accents are encoded, as
 * between macOS and the rest. To be freed. */
char *name_fold(const char *name);
