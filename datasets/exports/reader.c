/* The way of an export: its format's reader lists the marks, those of polyps are united, and each
 * picture is found in a folder. */
#include "datasets/exports/reader.h"

#include <ctype.h>
#include <glib.h>
#include <string.h>

#include "base/file.h"
#include "datasets/exports/json_text.h"
#include "datasets/exports/locator.h"
#include "datasets/exports/polyps.h"
#include "datasets/layout.h"

enum {
    MAX_EXPORTS_FOUND = 2
};

static const char LABELMAP[] = "labelmap.txt";

/* The file is mapped, so its size costs no memory. */
static GBytes *map_file(const char *path, Error *error)
{
    g_autoptr(GError) cause = NULL;
    g_autoptr(GMappedFile) file = g_mapped_file_new(path, FALSE, &cause);
    if (!file)
        error_set(error, ERROR_SYSTEM, "%s", cause->message);
    return file ? g_mapped_file_get_bytes(file) : NULL;
}

/* Without the byte order mark and the white space that it may start with. */
static Bytes contents_of(GBytes *file)
{
    Bytes text;
    text.data = g_bytes_get_data(file, &text.size);
    size_t start = text.size >= 3 && memcmp(text.data, "\xef\xbb\xbf", 3) == 0 ? 3 : 0;
    while (start < text.size && isspace(text.data[start]))
        start++;
    return start < text.size ? (Bytes){text.data + start, text.size - start} : (Bytes){0};
}

static bool is_utf16(Bytes text)
{
    return text.size >= 2 && memchr(text.data, 0, text.size < 4 ? text.size : 4) &&
           (text.data[0] >= 0xfe || text.data[0] == '<' || text.data[1] == '<');
}

static bool contains(Bytes text, const char *word)
{
    return text.size > 0 && memmem(text.data, text.size, word, strlen(word));
}

static bool looks_like_export(const char *path)
{
    const char *extension = path_extension(path);
    if (strcmp(path_name(path), LABELMAP) == 0) {
        g_autofree char *root = g_path_get_dirname(path);
        g_autofree char *masks = g_build_filename(root, "SegmentationClass", NULL);
        return is_directory(masks);
    }
    if (g_ascii_strcasecmp(extension, ".json") != 0 && g_ascii_strcasecmp(extension, ".xml") != 0)
        return false;
    g_autoptr(GBytes) file =
        g_file_test(path, G_FILE_TEST_IS_REGULAR) ? map_file(path, &(Error){0}) : NULL;
    Bytes text = file ? contents_of(file) : (Bytes){0};
    return is_utf16(text) || contains(text, "\"annotations\"") || contains(text, "<annotations") ||
           contains(text, "\"annotation_id\"");
}

static bool is_annotations_folder(const char *path)
{
    return g_ascii_strcasecmp(path_name(path), "annotations") == 0;
}

static void add_exports(const char *folder, bool is_root, const char **found, size_t *count,
                        Arena *arena)
{
    const char **entry = entries_of(folder, arena, &(Error){0});
    for (; entry && *entry && *count < MAX_EXPORTS_FOUND; entry++) {
        if (is_root && is_annotations_folder(*entry))
            add_exports(*entry, false, found, count, arena);
        else if (looks_like_export(*entry))
            found[(*count)++] = *entry;
    }
}

const char **exports_in(const char *folder, Arena *arena)
{
    const char **found = arena_alloc(arena, (MAX_EXPORTS_FOUND + 1) * sizeof *found);
    add_exports(folder, true, found, &(size_t){0}, arena);
    return found;
}

typedef struct {
    const char *name;
    bool (*read)(Export *export, Bytes text, Error *error);
} Format;

/* By the contents. Expat reads UTF-16 by itself. */
static bool find_format(const char *path, Bytes text, Format *format, Error *error)
{
    if (text.size == 0)
        return failure(error, ERROR_INVALID, "the file is empty");
    int first = text.data[0];
    Bytes root = {0};
    if (first == '{' && !json_text_root(text, &root, error))
        return false;
    if (strcmp(path_name(path), LABELMAP) == 0)
        *format = (Format){"cvat-masks", cvat_masks_read};
    else if (first == '<' ||
             (is_utf16(text) && memchr(text.data, '<', text.size < 4 ? text.size : 4)))
        *format = (Format){"cvat", cvat_xml_read};
    else if (is_utf16(text))
        return failure(error, ERROR_UNSUPPORTED, "it is UTF-16 text: save it as UTF-8");
    else if (json_text_member(root, "images").data)
        *format = (Format){"coco", coco_read};
    else if (first == '[' || json_text_member(root, "tasks").data ||
             json_text_member(root, "data").data)
        *format = (Format){"label-studio", label_studio_read};
    else
        return failure(error, ERROR_UNSUPPORTED,
                       "this is a file, but not the JSON of Label Studio or COCO, nor CVAT's XML; "
                       "unpack an archive, and name a data set of pictures by its folder");
    return true;
}

static bool read_export(Export *export, const char **format_name, Error *error)
{
    g_autoptr(GBytes) file = map_file(export->path, error);
    Format format;
    if (!file || !find_format(export->path, contents_of(file), &format, error))
        return false;
    *format_name = format.name;
    return format.read(export, contents_of(file), error);
}

/* Frames */

typedef struct {
    const char *folder;
    Locator *locator;
} Frames;

/* Those that came with the export. */
static Frames open_own_frames(const Export *export, const char *root)
{
    if (!root) {
        root = arena_adopt(export->arena, g_path_get_dirname(export->path));
        g_autofree char *whole = g_canonicalize_filename(root, NULL);
        if (is_annotations_folder(whole))
            root = arena_adopt(export->arena, g_path_get_dirname(whole));
    }
    const char *named = subfolder_for(root, PART_IMAGES, export->arena);
    const char *folder = named ? named : root;
    return (Frames){folder, locator_open(folder, named, export->arena)};
}

static bool has_any_frame(const Frames *frames, const Export *export)
{
    for (size_t i = 0; i < export->count; i++) {
        if (locator_find(frames->locator, &export->drawings[i]).file)
            return true;
    }
    return false;
}

/* A folder that holds its frames keeps to them, since `images` may be meant for another export. */
static bool open_frames(const Export *export, const char *root, const char *images, Frames *frames,
                        Error *error)
{
    if (root || !images) {
        *frames = open_own_frames(export, root);
        if (has_any_frame(frames, export))
            return true;
        locator_close(frames->locator);
    }
    const char *example = export->drawings[0].picture;
    if (!images)
        return failure(error, ERROR_INVALID,
                       "it holds no frames, such as %.300s: put them in images/ beside it, or name "
                       "their folder with --images",
                       example);
    if (!subfolders_of(images, export->arena, error))
        return false;
    *frames = (Frames){images, locator_open(images, true, export->arena)};
    if (has_any_frame(frames, export))
        return true;
    locator_close(frames->locator);
    return failure(error, ERROR_INVALID, "none of its frames, such as %.300s, is in %s", example,
                   images);
}

static void add_sample(Dataset *dataset, const Export *export, const Frames *frames,
                       const Drawing *drawing, const Mask *mask)
{
    Located found = locator_find(frames->locator, drawing);
    if (!found.file) {
        problems_add(export->problems, "%s: %.300s is not among the pictures in %s", export->path,
                     drawing->picture, frames->folder);
    } else if (found.rival) {
        problems_add(export->problems, "%s: %.300s could be %s or %s", export->path,
                     drawing->picture, found.file->path, found.rival->path);
    } else {
        char *title = xasprintf("the outline of %.300s in %s", drawing->picture, export->path);
        dataset->samples[dataset->count++] = (Sample){
            found.file->name, found.file->path, arena_adopt(export->arena, title), .drawn = mask};
    }
}

static void check_samples_differ(const Dataset *dataset, Problems *problems)
{
    for (size_t i = 1; i < dataset->count; i++) {
        const Sample *a = &dataset->samples[i - 1], *b = &dataset->samples[i];
        if (a->image == b->image)
            problems_add(problems, "%s fits both %s and %s", a->image, a->mask, b->mask);
        else if (strcmp(a->name, b->name) == 0)
            problems_add(problems, "%s and %s have the same stem", a->image, b->image);
    }
}

static bool make_samples(Dataset *dataset, Export *export, const char *folder,
                         const DatasetOptions *options, Error *error)
{
    if (export->count == 0 && export->faults > 0)
        return true;
    g_autofree const Mask **masks = xcalloc(export->count, sizeof *masks);
    Frames frames;
    if (!export_unite_polyps(export, options->labels, masks, error) ||
        !open_frames(export, folder, options->images, &frames, error))
        return false;

    dataset->has_masks = true;
    dataset->samples = arena_alloc(&dataset->arena, export->count * sizeof(Sample));
    for (size_t i = 0; i < export->count; i++) {
        if (masks[i])
            add_sample(dataset, export, &frames, &export->drawings[i], masks[i]);
    }
    locator_close(frames.locator);
    samples_sort(dataset->samples, dataset->count);
    check_samples_differ(dataset, export->problems);
    return true;
}

bool export_open(Dataset *dataset, const char *path, const char *folder,
                 const DatasetOptions *options, Problems *problems, Error *error)
{
    Export export = {path, .arena = &dataset->arena, problems, &dataset->warnings};
    bool ok = read_export(&export, &dataset->format, error) &&
              make_samples(dataset, &export, folder, options, error);
    export_free(&export);
    return ok || failure_within(error, "%s", path);
}
