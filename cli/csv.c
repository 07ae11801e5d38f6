#include "cli/csv.h"

#include <assert.h>
#include <errno.h>
#include <glib.h>
#include <math.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>

#include "base/file.h"
#include "datasets/files.h"

static const char FORMULA_STARTS[] = "=+-@\t\r";

void csv_text(Buffer *csv, const char *text)
{
    if (!text || !*text) {
        buffer_printf(csv, ",");
        return;
    }
    g_autoptr(GString) field = g_string_new(strchr(FORMULA_STARTS, *text) ? "'" : "");
    g_autofree char *valid = g_utf8_make_valid(text, -1);
    g_string_append(field, valid);
    g_string_replace(field, "\"", "\"\"", 0);
    buffer_printf(csv, "\"%s\",", field->str);
}

void csv_number(Buffer *csv, double number)
{
    if (isnan(number))
        buffer_printf(csv, ",");
    else
        buffer_printf(csv, "%.10g,", number);
}

void csv_end_row(Buffer *csv)
{
    assert(csv->size > 0 && csv->data[csv->size - 1] == ',');
    csv->data[csv->size - 1] = '\n';
}

static bool starts_with(const char *path, const char *header)
{
    FILE *file = fopen(path, "re");
    if (!file)
        return false;
    while (*header && getc(file) == *header)
        header++;
    fclose(file);
    return !*header;
}

bool csv_check_target(const char *path, const char *header, bool overwrite, Error *error)
{
    if (file_kind(path) != FILE_OTHER)
        return failure(error, ERROR_CONFLICT, "%s is named like a picture: name another file",
                       path);
    struct stat status;
    if (lstat(path, &status) != 0)
        return errno == ENOENT || failure_errno(error, "cannot write %s", path);
    if (!S_ISREG(status.st_mode))
        return failure(error, ERROR_CONFLICT, "%s is a folder, link or device: name a file", path);
    if (overwrite || status.st_size == 0 || starts_with(path, header))
        return true;
    return failure(error, ERROR_CONFLICT,
                   "%s holds something else: name another file, or pass --overwrite", path);
}

bool csv_save(const char *path, const Buffer *csv, Error *error)
{
    return make_parent_directories(path, error) &&
           file_write(path, buffer_bytes(csv), WRITE_ATOMIC, error);
}
