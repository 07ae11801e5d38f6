#include "cli/segment_output.h"

#include <glib.h>
#include <libdeflate.h>
#include <math.h>
#include <sodium.h>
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

static void hash_as_hex(char *hex, size_t size, const void *data, size_t length)
{
    uint8_t hash[crypto_generichash_BYTES_MIN];
    crypto_generichash(hash, sizeof hash, data, length, NULL, 0);
    sodium_bin2hex(hex, size, hash, (size - 1) / 2);
}

Origin origin_of(const char *settings, const char *frame_path, Bytes frame)
{
    Origin origin = {settings};
    g_autofree char *place = g_canonicalize_filename(frame_path, NULL);
    hash_as_hex(origin.input, sizeof origin.input, frame.data, frame.size);
    hash_as_hex(origin.place, sizeof origin.place, place, strlen(place));
    return origin;
}

static OutputState compare_origins(const char *noted, const Origin *origin)
{
    char settings[256], input[sizeof origin->input], place[sizeof origin->place];
    if (sscanf(noted, "%255[^\n] input=%32s place=%8s", settings, input, place) != 3)
        return OUTPUT_FOREIGN;
    if (strcmp(input, origin->input) != 0)
        return strcmp(place, origin->place) == 0 ? OUTPUT_OUTDATED : OUTPUT_TAKEN;
    return strcmp(settings, origin->settings) == 0 ? OUTPUT_CURRENT : OUTPUT_OUTDATED;
}

static unsigned seal_of(Bytes file, size_t sealed)
{
    return libdeflate_crc32(0, file.data + file.size - sealed, sealed);
}

static OutputState read_note(Bytes file, const Origin *origin, Findings *findings)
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
    OutputState state = origin ? compare_origins(note + origin_at, origin) : OUTPUT_OUTDATED;
    if (state == OUTPUT_CURRENT)
        *findings = noted;
    return state;
}

OutputState output_inspect(const char *path, const Origin *origin, Findings *findings)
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
                  const Origin *origin, Error *error)
{
    Buffer png = {0};
    segmentation_to_png(result, kind->wanted, &png);

    Findings found = findings_of(result);
    size_t sealed = png.size - PNG_HEADER_SIZE;
    g_autofree char *note =
        xasprintf(NOTE_START "%s\ninput=%s place=%s", seal_of(buffer_bytes(&png), sealed), sealed,
                  found.size.width, found.size.height, found.polyps, found.area, found.score,
                  origin->settings, origin->input, origin->place);
    png_add_note(&png, KEYWORD, note);

    bool ok = make_parent_directories(path, error) &&
              file_write(path, buffer_bytes(&png), WRITE_ATOMIC, error);
    buffer_free(&png);
    return ok;
}
