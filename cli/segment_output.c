#include "cli/segment_output.h"

#include <glib.h>
#include <libdeflate.h>
#include <math.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>

#include "base/file.h"
#include "base/memory.h"
#include "datasets/files.h"
#include "imaging/png.h"
#include "pipeline/encode.h"

#define KEYWORD "polypd"
#define NOTE_START "1 seal=%x/%zu\nsize=%dx%d polyps=%zu area=%zu score=%lf\n"

enum {
    NOTE_FIELDS = 7,
    PNG_HEADER_SIZE = 33, /* the signature and IHDR. The note goes here; the seal covers the rest */
};

const OutputKind output_kinds[OUTPUT_KINDS] = {
    {"depth", ".depth.png", WANT_DEPTH},
    {"probability", ".probability.png", WANT_PROBABILITY},
    {"overlay", ".overlay.png", WANT_OVERLAY},
    {NULL, ".png", 0},
};

char *output_path(const char *folder, const char *name, const OutputKind *kind)
{
    return xasprintf("%s/%s%s", folder, name, kind->suffix);
}

Findings findings_of(const Segmentation *result)
{
    /* Rounded as the note has it, so that a rerun reports the same. */
    double score = result->polyp_count ? round(result->polyps[0].score * 1e6) / 1e6 : 0;
    return (Findings){result->size, result->polyp_count, mask_area(&result->mask), score};
}

static unsigned seal_of(Bytes file, size_t sealed)
{
    return libdeflate_crc32(0, file.data + file.size - sealed, sealed);
}

static OutputState read_note(Bytes file, const char *origin, Findings *findings)
{
    g_autofree char *note = png_find_note(file, KEYWORD);
    if (!note)
        return OUTPUT_FOREIGN;
    unsigned seal;
    size_t sealed;
    Findings noted;
    int origin_at = 0;
    int fields = sscanf(note, NOTE_START "%n", &seal, &sealed, &noted.size.width,
                        &noted.size.height, &noted.polyps, &noted.area, &noted.score, &origin_at);
    if (fields != NOTE_FIELDS || sealed > file.size || seal_of(file, sealed) != seal)
        return OUTPUT_FOREIGN;
    if (!origin || strcmp(note + origin_at, origin) != 0)
        return OUTPUT_OUTDATED;
    *findings = noted;
    return OUTPUT_CURRENT;
}

OutputState output_inspect(const char *path, const char *origin, Findings *findings)
{
    /* A power cut can leave an empty file, which is nobody's work. */
    struct stat status;
    if (lstat(path, &status) != 0 || (S_ISREG(status.st_mode) && status.st_size == 0))
        return OUTPUT_ABSENT;

    Buffer file = {0};
    Error unreadable;
    OutputState state = OUTPUT_FOREIGN;
    if (S_ISREG(status.st_mode) && file_read(path, MAX_PICTURE_BYTES, &file, &unreadable))
        state = read_note(buffer_bytes(&file), origin, findings);
    buffer_free(&file);
    return state;
}

bool output_write(const char *path, const OutputKind *kind, const Segmentation *result,
                  const char *origin, Error *error)
{
    Buffer png = {0};
    segmentation_to_png(result, kind->wanted, &png);

    Findings found = findings_of(result);
    size_t sealed = png.size - PNG_HEADER_SIZE;
    g_autofree char *note =
        xasprintf(NOTE_START "%s", seal_of(buffer_bytes(&png), sealed), sealed, found.size.width,
                  found.size.height, found.polyps, found.area, found.score, origin);
    png_add_note(&png, KEYWORD, note);

    bool ok = make_parent_directories(path, error) &&
              file_write(path, buffer_bytes(&png), WRITE_ATOMIC, error);
    buffer_free(&png);
    return ok;
}
