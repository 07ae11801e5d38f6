/* libarchive only reads here. Files are made by our own few calls, which cannot make a link or
 * leave the folder, and take no owner, mode or time from the archive. */
#include "datasets/archive.h"

#include <archive.h>
#include <archive_entry.h>
#include <errno.h>
#include <glib.h>
#include <locale.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <zlib.h>

#include "base/memory.h"

enum {
    BLOCK_BYTES = 256 << 10,
    TAR_RECORD_BYTES = 512,
    MAX_DEPTH = 32,
};

typedef struct {
    struct archive *archive;
    gzFile gzip; /* NULL unless the archive is one */
    const char *folder;
    UnpackLimits limits;
    size_t bytes, entries;
    Problems *problems;
    uint8_t inflated[BLOCK_BYTES], block[BLOCK_BYTES];
} Unpacker;

static bool refuse_damaged(const char *cause, Error *error)
{
    return failure(error, ERROR_INVALID, "the archive is damaged or cut short: %s",
                   cause ? cause : "it cannot be read");
}

static bool check_bytes(const Unpacker *unpacker, size_t more, Error *error)
{
    size_t most = unpacker->limits.max_bytes;
    if (*unpacker->limits.stop)
        return failure(error, ERROR_SYSTEM, "the service is stopping");
    return more <= most - unpacker->bytes ||
           failure(error, ERROR_TOO_LARGE,
                   "the archive unpacks to more than the limit of %zu bytes (--max-dataset)", most);
}

static bool count_bytes(Unpacker *unpacker, size_t more, Error *error)
{
    if (!check_bytes(unpacker, more, error))
        return false;
    unpacker->bytes += more;
    return true;
}

static bool count_entry(Unpacker *unpacker, Error *error)
{
    size_t most = unpacker->limits.max_entries;
    return ++unpacker->entries <= most ||
           failure(error, ERROR_TOO_LARGE,
                   "the archive has more than the limit of %zu files and folders", most);
}

/* Opening and closing */

/* libarchive's own gzip reader ignores the checksum, and a changed byte in a JPEG seldom shows. */
static la_ssize_t inflate_block(struct archive *archive, void *context, const void **block)
{
    Unpacker *unpacker = context;
    *block = unpacker->inflated;
    int size = gzread(unpacker->gzip, unpacker->inflated, BLOCK_BYTES), status;
    gzerror(unpacker->gzip, &status);
    if (status == Z_OK)
        return size;
    archive_set_error(archive, EILSEQ, "gzip: %s", zError(status));
    return ARCHIVE_FATAL;
}

static bool starts_with(const char *path, const char *magic)
{
    char start[8] = "";
    FILE *file = fopen(path, "rbe");
    bool found = file && fread(start, strlen(magic), 1, file) == 1 && strcmp(start, magic) == 0;
    if (file)
        fclose(file);
    return found;
}

/* A zip is read by its directory, so one that has lost its end is not taken for a smaller one. */
static bool open_archive(Unpacker *unpacker, const char *path, Error *error)
{
    struct archive *archive = unpacker->archive;
    archive_read_support_format_zip_seekable(archive);
    archive_read_support_format_tar(archive);
    archive_read_support_filter_bzip2(archive);
    archive_read_support_filter_xz(archive);
    archive_read_support_filter_zstd(archive);
    if (starts_with(path, "\x1f\x8b"))
        unpacker->gzip = gzopen(path, "rbe");
    int status = unpacker->gzip ? archive_read_open(archive, unpacker, NULL, inflate_block, NULL)
                                : archive_read_open_filename(archive, path, BLOCK_BYTES);
    if (status == ARCHIVE_OK)
        return true;
    if (starts_with(path, "PK"))
        return refuse_damaged("the zip file's directory is missing", error);
    const char *cause = archive_error_string(archive);
    if (cause && !strstr(cause, "Unrecognized"))
        return refuse_damaged(cause, error);
    return failure(error, ERROR_UNSUPPORTED,
                   "the body is not a zip or tar file: send one as it is, as curl -T does");
}

/* libarchive also accepts a tar that breaks off between two files. */
static bool check_ending(Unpacker *unpacker, Error *error)
{
    struct archive *archive = unpacker->archive;
    bool is_tar = (archive_format(archive) & ARCHIVE_FORMAT_BASE_MASK) == ARCHIVE_FORMAT_TAR;
    if (is_tar &&
        archive_filter_bytes(archive, 0) < archive_read_header_position(archive) + TAR_RECORD_BYTES)
        return refuse_damaged("the tar file's end mark is missing", error);

    const void *block;
    for (la_ssize_t size; unpacker->gzip && (size = inflate_block(archive, unpacker, &block));) {
        if (size < 0)
            return refuse_damaged(archive_error_string(archive), error);
        if (!count_bytes(unpacker, size, error))
            return false;
    }
    return true;
}

/* Entries */

/* To be freed. A zip that does not say otherwise has its names in the code page of DOS, though
 * macOS writes UTF-8 without saying so. */
static char *name_of(struct archive *archive, struct archive_entry *entry)
{
    const char *name = archive_entry_pathname(entry);
    bool is_zip = (archive_format(archive) & ARCHIVE_FORMAT_BASE_MASK) == ARCHIVE_FORMAT_ZIP;
    char *converted = name && is_zip && !g_utf8_validate(name, -1, NULL)
                          ? g_convert(name, -1, "UTF-8", "CP437", NULL, NULL, NULL)
                          : NULL;
    return g_strdelimit(converted ? converted : xstrdup(name ? name : ""), "\\", '/');
}

/* Why an entry is not taken, or NULL. */
static const char *objection_to(const char *name, struct archive_entry *entry)
{
    g_auto(GStrv) parts = g_strsplit(name, "/", MAX_DEPTH + 1);
    if (!*name || !g_utf8_validate(name, -1, NULL))
        return "has a name that is not UTF-8";
    if (name[0] == '/' || g_strv_contains((const char *const *)parts, ".."))
        return "has a path that leads out of the archive";
    if (g_strv_length(parts) > MAX_DEPTH)
        return "lies in too many folders";
    if (archive_entry_hardlink(entry) || archive_entry_filetype(entry) == AE_IFLNK)
        return "is a link: pack the file itself (tar --dereference --hard-dereference)";
    if (archive_entry_filetype(entry) != AE_IFREG && archive_entry_filetype(entry) != AE_IFDIR)
        return "is neither a file nor a folder";
    return archive_entry_is_encrypted(entry) ? "is encrypted" : NULL;
}

/* A folder that cannot be made shows when its file cannot be. */
static bool make_folders_for(Unpacker *unpacker, char *path, Error *error)
{
    char *slash = path + strlen(unpacker->folder);
    while ((slash = strchr(slash + 1, '/'))) {
        *slash = '\0';
        bool made = mkdir(path, S_IRWXU) == 0;
        *slash = '/';
        if (!made && (errno == ENOSPC || errno == EDQUOT))
            return failure_errno(error, "cannot unpack the archive");
        if (made && !count_entry(unpacker, error))
            return false;
    }
    return true;
}

static bool copy_contents(Unpacker *unpacker, const char *name, FILE *file, Error *error)
{
    for (;;) {
        la_ssize_t size = archive_read_data(unpacker->archive, unpacker->block, BLOCK_BYTES);
        if (size == 0)
            return true;
        if (size < 0) {
            const char *cause = archive_error_string(unpacker->archive);
            g_autofree char *place = xasprintf("%.300s: %s", name, cause ? cause : "unreadable");
            return refuse_damaged(g_strchomp(place), error);
        }
        if (!count_bytes(unpacker, size, error))
            return false;
        if (fwrite(unpacker->block, size, 1, file) != 1)
            return failure_errno(error, "cannot unpack the archive");
    }
}

static bool pass_over(Unpacker *unpacker, const char *name, const char *objection, size_t size,
                      Error *error)
{
    problems_add(unpacker->problems, "%.300s %s", name, objection);
    return count_bytes(unpacker, size, error);
}

static bool unpack_entry(Unpacker *unpacker, struct archive_entry *entry, Error *error)
{
    g_autofree char *name = name_of(unpacker->archive, entry);
    size_t size = (size_t)archive_entry_size(entry);
    if (!count_entry(unpacker, error) || !check_bytes(unpacker, size, error))
        return false;
    if (archive_entry_filetype(entry) == AE_IFDIR || g_str_has_suffix(name, "/"))
        return count_bytes(unpacker, size, error); /* made when a file needs it */
    const char *objection = objection_to(name, entry);
    if (objection)
        return pass_over(unpacker, name, objection, size, error);

    g_autofree char *path = xasprintf("%s/%s", unpacker->folder, name);
    if (!make_folders_for(unpacker, path, error))
        return false;
    FILE *file = fopen(path, "wbxe");
    if (!file && (errno == EEXIST || errno == ENOTDIR || errno == EISDIR))
        return pass_over(unpacker, name, "has the name of an earlier entry", size, error);
    if (!file && errno == ENAMETOOLONG)
        return pass_over(unpacker, name, "has too long a name", size, error);
    if (!file)
        return failure_errno(error, "cannot unpack the archive");
    bool ok = copy_contents(unpacker, name, file, error);
    return fclose(file) == 0 ? ok : ok && failure_errno(error, "cannot unpack the archive");
}

static bool unpack_entries(Unpacker *unpacker, Error *error)
{
    for (;;) {
        struct archive_entry *entry;
        int status = archive_read_next_header(unpacker->archive, &entry);
        if (status == ARCHIVE_EOF)
            return check_ending(unpacker, error);
        if (status != ARCHIVE_OK && status != ARCHIVE_WARN)
            return refuse_damaged(archive_error_string(unpacker->archive), error);
        if (!unpack_entry(unpacker, entry, error))
            return false;
    }
}

/* libarchive gives names in the thread's locale, and in "C" drops those that are not ASCII. */
bool archive_unpack(const char *path, const char *folder, UnpackLimits limits, size_t *bytes,
                    Problems *problems, Error *error)
{
    if (mkdir(folder, S_IRWXU) != 0)
        return failure_errno(error, "cannot unpack the archive");
    locale_t utf8 = newlocale(LC_CTYPE_MASK, "C.UTF-8", (locale_t)0);
    if (!utf8)
        return failure(error, ERROR_SYSTEM, "cannot load the locale C.UTF-8");
    locale_t usual = uselocale(utf8);

    g_autofree Unpacker *unpacker = xcalloc(1, sizeof *unpacker);
    unpacker->archive = archive_read_new();
    unpacker->folder = folder;
    unpacker->limits = limits;
    unpacker->problems = problems;
    bool ok = open_archive(unpacker, path, error) && unpack_entries(unpacker, error);
    *bytes = unpacker->bytes;

    archive_read_free(unpacker->archive);
    if (unpacker->gzip)
        gzclose(unpacker->gzip);
    uselocale(usual);
    freelocale(utf8);
    return ok;
}
