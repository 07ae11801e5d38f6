/* CVAT's "Segmentation mask 1.1":
 *
 *     labelmap.txt                         polyp:250,50,83::
 *     SegmentationClass/NAME.png           each label in its colour
 *     ImageSets/Segmentation/SUBSET.txt    every NAME, also those that have no mask
 */
#include <glib.h>
#include <string.h>

#include "base/file.h"
#include "datasets/exports/export.h"
#include "datasets/files.h"
#include "imaging/frame.h"
#include "imaging/mask_file.h"

typedef struct {
    const char *name;
    uint32_t colour;
    Mask mask; /* in the frame that is being read */
} Label;

typedef struct {
    Label *items;
    size_t count;
} Labels;

/* Trimmed, and to be freed with g_strfreev(). */
static char **lines_of(Bytes text)
{
    g_autofree char *copy = g_strndup((const char *)text.data, text.size);
    const char *start = copy ? copy : "";
    char **lines = g_strsplit_set(start + 3 * g_str_has_prefix(start, "\xef\xbb\xbf"), "\r\n", -1);
    for (char **line = lines; *line; line++)
        g_strstrip(*line);
    return lines;
}

static bool read_labels(Bytes labelmap, Labels *labels, Arena *arena, Error *error)
{
    g_auto(GStrv) lines = lines_of(labelmap);
    for (char **line = lines; *line; line++) {
        if (**line == '\0' || **line == '#')
            continue;
        g_auto(GStrv) fields = g_strsplit(*line, ":", -1);
        Foreground colour;
        if (!fields[1] || !foreground_parse(fields[1], &colour, error) ||
            colour.kind != FOREGROUND_COLOUR)
            return failure(error, ERROR_INVALID, "'%.100s' is not a label with its colour", *line);
        APPEND(labels->items, labels->count) =
            (Label){arena_adopt(arena, xstrdup(fields[0])), colour.value};
    }
    return true;
}

static uint32_t colour_at(const uint8_t *row, int x)
{
    const uint8_t *pixel = row + x * RGB;
    return (uint32_t)pixel[0] << 16 | pixel[1] << 8 | pixel[2];
}

static bool add_run(Labels *labels, uint32_t colour, Run run, Error *error)
{
    bool known = colour == 0;
    for (Label *label = labels->items; label < labels->items + labels->count; label++) {
        if (label->colour != colour)
            continue;
        known = true;
        if (strcmp(label->name, "background") != 0)
            mask_add_run(&label->mask, run.y, run.start, run.end);
    }
    return known || failure(error, ERROR_INVALID, "no label has the colour #%06x", colour);
}

static bool split_by_colour(const Image *image, Labels *labels, Error *error)
{
    for (int y = 0; y < image->size.height; y++) {
        const uint8_t *row = image_row(image, y);
        for (int start = 0, end = 0; start < image->size.width; start = end) {
            uint32_t colour = colour_at(row, start);
            while (end < image->size.width && colour_at(row, end) == colour)
                end++;
            if (!add_run(labels, colour, (Run){y, start, end}, error))
                return false;
        }
    }
    return true;
}

static bool read_mask(Export *export, const NamedFile *file, Labels *labels, Error *error)
{
    Buffer contents = {0};
    Image image;
    bool ok = file_read(file->path, MAX_PICTURE_BYTES, &contents, error) &&
              image_read(buffer_bytes(&contents), DEFAULT_MAX_PIXELS, &image, error);
    buffer_free(&contents);
    if (!ok)
        return false;

    Drawing *drawing = export_add_drawing(export, file->name, NULL);
    drawing->size = image.size;
    for (size_t i = 0; i < labels->count; i++)
        labels->items[i].mask = (Mask){image.size};
    ok = split_by_colour(&image, labels, error);
    for (const Label *label = labels->items; label < labels->items + labels->count; label++) {
        if (label->mask.count > 0)
            ok &= export_add_mark(export, drawing, (Mark){MARK_OUTLINE, label->name, label->mask},
                                  error);
    }
    image_free(&image);
    return ok;
}

static bool add_listed(Export *export, const char *list, GHashTable *seen, Error *error)
{
    Buffer text = {0};
    bool ok = file_read(list, MAX_PICTURE_BYTES, &text, error);
    g_auto(GStrv) lines = lines_of(buffer_bytes(&text));
    buffer_free(&text);
    for (char **line = lines; ok && *line; line++) {
        const char *name = g_strstrip(g_strdelimit(*line, "\"", ' '));
        if (*name && g_hash_table_add(seen, name_fold(name)))
            export_add_drawing(export, name, NULL);
    }
    return ok;
}

static bool read_folders(Export *export, Labels *labels, FileList *masks, Error *error)
{
    g_autofree char *root = g_path_get_dirname(export->path);
    g_autofree char *classes = g_build_filename(root, "SegmentationClass", NULL);
    g_autofree char *sets = g_build_filename(root, "ImageSets", "Segmentation", NULL);
    g_autoptr(GHashTable) seen = g_hash_table_new_full(g_str_hash, g_str_equal, free, NULL);
    files_find(masks, classes, export->arena, export->problems);
    files_sort(masks);
    for (const NamedFile *mask = masks->files; mask < masks->files + masks->count; mask++) {
        g_hash_table_add(seen, name_fold(mask->name));
        if (!read_mask(export, mask, labels, error) && !export_go_on(export, mask->path, error))
            return false;
    }
    for (const char **list = entries_of(sets, export->arena, error); list && *list; list++) {
        if (strcmp(path_extension(*list), ".txt") == 0 && !add_listed(export, *list, seen, error))
            return false;
    }
    return true;
}

bool cvat_masks_read(Export *export, Bytes labelmap, Error *error)
{
    Labels labels = {0};
    FileList masks = {0};
    bool ok = read_labels(labelmap, &labels, export->arena, error) &&
              read_folders(export, &labels, &masks, error);
    files_free(&masks);
    free(labels.items);
    return ok;
}
