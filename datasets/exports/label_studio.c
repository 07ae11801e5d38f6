/* Label Studio's JSON export: tasks, each with annotations, each with a list of results. A result
 * is told by what its value holds, since its type depends on how the project was set up. */
#include <glib.h>
#include <string.h>

#include "datasets/exports/export.h"
#include "datasets/exports/json_text.h"
#include "datasets/exports/locator.h"
#include "imaging/brush_rle.h"
#include "imaging/fill.h"
#include "imaging/mask_file.h"

typedef struct {
    Export *export;
    size_t tasks, unannotated, disputed;
} Reader;

/* Regions */

static bool read_brush(const json_t *value, Size size, Mask *mask, Error *error)
{
    const json_t *rle = json_object_get(value, "rle");
    size_t count = json_array_size(rle);
    g_autofree uint8_t *bytes = xmalloc(count);
    for (size_t i = 0; i < count; i++) {
        const json_t *item = json_array_get(rle, i);
        double number = json_number_value(item);
        if (!json_is_number(item) || number < 0 || number > UINT8_MAX || number != (int)number)
            return failure(error, ERROR_INVALID, "\"rle\" holds something other than bytes");
        bytes[i] = (uint8_t)number;
    }
    return brush_rle_decode((Bytes){bytes, count}, size, mask, error);
}

static bool read_bitmask(const json_t *value, Size size, Mask *mask, Error *error)
{
    const char *url = text_of(value, "imageDataURL"), *comma = url ? strchr(url, ',') : NULL;
    Bytes file;
    g_autofree uint8_t *bytes = g_base64_decode(comma ? comma + 1 : "", &file.size);
    file.data = bytes;
    if (!mask_read(file, size_pixels(size), (Foreground){0}, mask, NULL, error))
        return failure_within(error, "\"imageDataURL\"");
    if (size_equal(mask->size, size))
        return true;
    mask_free(mask);
    return failure(error, ERROR_INVALID, "a bitmask is %dx%d, and the frame %dx%d",
                   mask->size.width, mask->size.height, size.width, size.height);
}

static Corner from_percent(Corner percent, Size size)
{
    return (Corner){percent.x / 100 * size.width, percent.y / 100 * size.height};
}

static bool read_polygon(const json_t *value, Size size, Mask *mask, Error *error)
{
    const json_t *points = json_object_get(value, "points");
    size_t count = json_array_size(points);
    g_autofree Corner *corners = xcalloc(count, sizeof *corners);
    for (size_t i = 0; i < count; i++) {
        const json_t *point = json_array_get(points, i);
        if (!json_take_number(json_array_get(point, 0), "points", &corners[i].x, error) ||
            !json_take_number(json_array_get(point, 1), "points", &corners[i].y, error))
            return false;
        corners[i] = from_percent(corners[i], size);
    }
    return fill_polygon(corners, count, size, mask, error);
}

/* x and y are an ellipse's centre, but a rectangle's corner. Either turns about that point. */
static bool read_figure(const json_t *value, Size size, Mask *mask, Error *error)
{
    Figure figure = {.is_ellipse = json_has(value, "radiusX")};
    Corner at, extent;
    if (!json_take_member(value, "x", &at.x, error) ||
        !json_take_member(value, "y", &at.y, error) ||
        !json_take_member(value, figure.is_ellipse ? "radiusX" : "width", &extent.x, error) ||
        !json_take_member(value, figure.is_ellipse ? "radiusY" : "height", &extent.y, error) ||
        (json_has(value, "rotation") &&
         !json_take_member(value, "rotation", &figure.degrees, error)))
        return false;
    figure.pivot = at = from_percent(at, size);
    extent = from_percent(extent, size);
    figure.top_left = figure.is_ellipse ? (Corner){at.x - extent.x, at.y - extent.y} : at;
    figure.bottom_right = (Corner){at.x + extent.x, at.y + extent.y};
    return fill_figure(&figure, size, mask, error);
}

static bool refuse_vector(const json_t *value, Size size, Mask *mask, Error *error)
{
    (void)value, (void)size, (void)mask;
    return failure(error, ERROR_UNSUPPORTED, "vector regions are not read: draw polygons or brush");
}

typedef struct {
    const char *member; /* that gives it away */
    MarkKind kind;
    bool (*read)(const json_t *value, Size size, Mask *mask, Error *error);
    bool has_corners;
} RegionType;

static const RegionType REGION_TYPES[] = {
    {"rle", MARK_OUTLINE, read_brush},
    {"imageDataURL", MARK_OUTLINE, read_bitmask},
    {"points", MARK_OUTLINE, read_polygon, .has_corners = true},
    {"radiusX", MARK_OUTLINE, read_figure, .has_corners = true},
    {"height", MARK_BOX, read_figure, .has_corners = true},
    {"vertices", MARK_OUTLINE, refuse_vector},
    {"x", MARK_POINTER},
};

/* NULL for a result that is no region, such as a choice. */
static const RegionType *type_of(const json_t *value)
{
    for (size_t i = 0; i < COUNT_OF(REGION_TYPES); i++) {
        if (json_has(value, REGION_TYPES[i].member))
            return &REGION_TYPES[i];
    }
    return NULL;
}

/* "brushlabels", "polygonlabels", plain "labels" and so on. */
static json_t *labels_of(const json_t *result)
{
    const char *name;
    json_t *labels;
    json_object_foreach(json_object_get(result, "value"), name, labels)
    {
        if (g_str_has_suffix(name, "labels") && json_array_size(labels) > 0)
            return labels;
    }
    return NULL;
}

/* With a separate <Labels> control, a region is two results with one id, and one has the labels. */
static json_t *labels_by_id(const json_t *results)
{
    json_t *by_id = json_object();
    for (size_t i = 0; i < json_array_size(results); i++) {
        const json_t *result = json_array_get(results, i);
        if (text_of(result, "id") && labels_of(result))
            json_object_set(by_id, text_of(result, "id"), labels_of(result));
    }
    return by_id;
}

static bool read_region(Export *export, Drawing *drawing, const json_t *result,
                        const RegionType *type, const json_t *labels, Error *error)
{
    if (!type->read)
        return export_add_mark(export, drawing, (Mark){MARK_POINTER}, error);
    double width, height;
    Mask mask;
    if (!json_take_member(result, "original_width", &width, error) ||
        !json_take_member(result, "original_height", &height, error) ||
        !drawing_set_size(drawing, width, height, error) ||
        !type->read(json_object_get(result, "value"), drawing->size, &mask, error))
        return false;

    bool ok = true;
    for (size_t i = 0; ok && (i == 0 || i < json_array_size(labels)); i++) {
        Mark mark = {type->kind, json_string_value(json_array_get(labels, i)), mask_copy(&mask)};
        ok = export_add_mark(
            export, drawing,
            type->has_corners ? mark_of_shape(mark.kind, mark.label, mark.mask) : mark, error);
    }
    mask_free(&mask);
    return ok;
}

static bool read_results(Export *export, Drawing *drawing, const json_t *results, Error *error)
{
    json_auto_t *by_id = labels_by_id(results);
    for (size_t i = 0; i < json_array_size(results); i++) {
        const json_t *result = json_array_get(results, i), *labels = labels_of(result);
        const RegionType *type = type_of(json_object_get(result, "value"));
        if (!labels && text_of(result, "id"))
            labels = json_object_get(by_id, text_of(result, "id"));
        if (!type)
            export->empty_is_meant = false; /* the project may only classify its frames */
        else if (!read_region(export, drawing, result, type, labels, error))
            return false;
    }
    return true;
}

/* Tasks */

/* The one marked as ground truth, or else the latest. Times in RFC 3339 sort as text. */
static bool is_preferred(const json_t *annotation, const json_t *earlier)
{
    bool is_truth = json_is_true(json_object_get(annotation, "ground_truth"));
    if (is_truth != json_is_true(json_object_get(earlier, "ground_truth")))
        return is_truth;
    return g_strcmp0(text_of(annotation, "updated_at"), text_of(earlier, "updated_at")) >= 0;
}

/* NULL if each was skipped. Predictions and drafts are not annotations. */
static const json_t *choose_annotation(Reader *reader, const json_t *annotations)
{
    const json_t *chosen = NULL;
    size_t submitted = 0;
    for (size_t i = 0; i < json_array_size(annotations); i++) {
        const json_t *annotation = json_array_get(annotations, i);
        if (json_is_true(json_object_get(annotation, "was_cancelled")) ||
            json_is_true(json_object_get(annotation, "skipped")))
            continue;
        if (submitted++ == 0 || is_preferred(annotation, chosen))
            chosen = annotation;
    }
    reader->unannotated += !chosen;
    reader->disputed += submitted > 1 && !json_is_true(json_object_get(chosen, "ground_truth"));
    return chosen;
}

/* The name of the <Image> that the regions were drawn on, if there are any. */
static bool find_target(const json_t *results, const char **target, Error *error)
{
    *target = NULL;
    for (size_t i = 0; i < json_array_size(results); i++) {
        const json_t *result = json_array_get(results, i);
        const char *name = text_of(result, "to_name");
        if (!name || !type_of(json_object_get(result, "value")))
            continue;
        if (*target && strcmp(*target, name) != 0)
            return failure(error, ERROR_UNSUPPORTED, "it has regions on both '%s' and '%s'",
                           *target, name);
        *target = name;
    }
    return true;
}

static bool find_picture(json_t *data, const char *target, const char **picture, Error *error)
{
    size_t count = 0;
    const char *name;
    const json_t *value;
    json_object_foreach(data, name, value)
    {
        if (json_is_string(value) && names_picture(json_string_value(value))) {
            *picture = json_string_value(value);
            count++;
        }
    }
    if (count == 1)
        return true;
    *picture = text_of(data, target && text_of(data, target) ? target : "image");
    return *picture || failure(error, ERROR_INVALID,
                               "its data names %zu pictures, and none of them as \"image\"", count);
}

static bool read_task(void *context, const json_t *task, Error *error)
{
    Reader *reader = context;
    json_t *data = json_object_get(task, "data");
    if (!json_is_object(data))
        return failure(error, ERROR_UNSUPPORTED,
                       "a task has no \"data\": from Label Studio, export as JSON, not JSON-MIN");
    reader->tasks++;
    const json_t *annotation = choose_annotation(reader, json_object_get(task, "annotations"));
    if (!annotation)
        return true;

    const json_t *results = json_object_get(annotation, "result");
    const char *target, *picture = NULL;
    if (find_target(results, &target, error) && find_picture(data, target, &picture, error) &&
        (json_is_array(results) || failure(error, ERROR_INVALID, "\"result\" is not a list")) &&
        read_results(reader->export, export_add_drawing(reader->export, picture, NULL), results,
                     error))
        return true;
    g_autofree char *place = xasprintf("task number %zu", reader->tasks);
    return export_go_on(reader->export, picture ? picture : place, error);
}

bool label_studio_read(Export *export, Bytes text, Error *error)
{
    Reader reader = {export};
    export->empty_is_meant = true;
    Bytes root;
    if (!json_text_root(text, &root, error))
        return false;
    Bytes page = json_text_member(root, "tasks"); /* as its API gives them */
    if (!json_text_visit(text, page.data ? page : root, read_task, &reader, error))
        return false;

    if (reader.unannotated == reader.tasks)
        return failure(error, ERROR_INVALID, "none of its %zu tasks has a submitted annotation",
                       reader.tasks);
    if (reader.unannotated > 0)
        warnings_add(export->warnings, "left out, as skipped or not annotated: %zu of %zu tasks",
                     reader.unannotated, reader.tasks);
    if (reader.disputed > 0)
        warnings_add(export->warnings,
                     "the latest of several annotations was taken, since none is marked as ground "
                     "truth: %zu of %zu tasks",
                     reader.disputed, reader.tasks);
    return true;
}
