/* COCO: lists of images, categories and annotations, which refer to each other by id. */
#include <glib.h>
#include <math.h>
#include <string.h>

#include "base/file.h"
#include "datasets/exports/export.h"
#include "datasets/exports/json_text.h"
#include "imaging/coco_rle.h"
#include "imaging/fill.h"

typedef struct {
    Export *export;
    const char *subset;
    json_t *drawings, *labels; /* by id: an index, and a name */
} Reader;

/* Ids are numbers or strings, and some tools mix the two. To be freed. */
static char *id_of(const json_t *object, const char *name)
{
    const json_t *id = json_object_get(object, name);
    if (json_is_integer(id))
        return xasprintf("%" JSON_INTEGER_FORMAT, json_integer_value(id));
    if (json_is_real(id))
        return xasprintf("%.17g", json_real_value(id));
    return xstrdup(json_is_string(id) ? json_string_value(id) : "");
}

static bool read_category(void *context, const json_t *category, Error *error)
{
    (void)error;
    Reader *reader = context;
    g_autofree char *id = id_of(category, "id");
    json_object_set(reader->labels, id, json_object_get(category, "name"));
    return true;
}

static bool read_image(void *context, const json_t *image, Error *error)
{
    Reader *reader = context;
    Export *export = reader->export;
    g_autofree char *id = id_of(image, "id");
    const char *name = text_of(image, "file_name");
    if (!name || !*id)
        return failure(error, ERROR_INVALID, "image number %zu lacks its \"file_name\" or \"id\"",
                       export->count + 1);
    if (json_object_get(reader->drawings, id))
        return failure(error, ERROR_INVALID, "two images have the id %.100s", id);
    json_object_set_new(reader->drawings, id, json_integer((json_int_t) export->count));

    Drawing *drawing = export_add_drawing(export, name, reader->subset);
    double width, height;
    return !json_has(image, "width") ||
           (json_take_member(image, "width", &width, error) &&
            json_take_member(image, "height", &height, error) &&
            drawing_set_size(drawing, width, height, error)) ||
           export_go_on(export, name, error);
}

static bool read_rle(Drawing *drawing, const json_t *rle, Mask *mask, Error *error)
{
    const json_t *size = json_object_get(rle, "size"), *counts = json_object_get(rle, "counts");
    double width, height;
    if (!json_take_number(json_array_get(size, 0), "size", &height, error) ||
        !json_take_number(json_array_get(size, 1), "size", &width, error) ||
        !drawing_set_size(drawing, width, height, error))
        return false;
    if (json_is_string(counts))
        return coco_rle_decode(json_string_value(counts), drawing->size, mask, error);

    size_t count = json_array_size(counts);
    g_autofree int64_t *lengths = xcalloc(count, sizeof *lengths);
    for (size_t i = 0; i < count; i++) {
        double length;
        if (!json_take_number(json_array_get(counts, i), "counts", &length, error))
            return false;
        lengths[i] = llround(length);
    }
    return coco_counts_decode(lengths, count, drawing->size, mask, error);
}

static bool read_polygon(const json_t *numbers, Size size, Mask *mask, Error *error)
{
    size_t count = json_array_size(numbers) / 2;
    if (!json_is_array(numbers) || json_array_size(numbers) % 2)
        return failure(error, ERROR_INVALID, "a polygon is not a list of x and y by turns");
    g_autofree Corner *corners = xcalloc(count, sizeof *corners);
    for (size_t i = 0; i < 2 * count; i++) {
        double *number = i % 2 ? &corners[i / 2].y : &corners[i / 2].x;
        if (!json_take_number(json_array_get(numbers, i), "segmentation", number, error))
            return false;
    }
    return fill_polygon(corners, count, size, mask, error);
}

static bool read_box(const json_t *box, Size size, Mask *mask, Error *error)
{
    double numbers[4];
    for (size_t i = 0; i < COUNT_OF(numbers); i++) {
        if (!json_take_number(json_array_get(box, i), "bbox", &numbers[i], error))
            return false;
    }
    Figure figure = {{numbers[0], numbers[1]}, {numbers[0] + numbers[2], numbers[1] + numbers[3]}};
    return fill_figure(&figure, size, mask, error);
}

static bool read_shapes(Export *export, Drawing *drawing, const json_t *annotation,
                        const char *label, Error *error)
{
    const json_t *shape = json_object_get(annotation, "segmentation");
    const json_t *box = json_object_get(annotation, "bbox");
    Mask mask;
    if (json_is_object(shape))
        return read_rle(drawing, shape, &mask, error) &&
               export_add_mark(export, drawing, (Mark){MARK_OUTLINE, label, mask}, error);
    if (json_has(annotation, "segmentation") && !json_is_array(shape))
        return failure(error, ERROR_INVALID, "\"segmentation\" is neither polygons nor runs");
    if (json_array_size(shape) == 0 && json_array_size(box) == 0)
        return export_add_mark(export, drawing, (Mark){MARK_POINTER, label}, error);
    if (!drawing->size.width)
        return failure(error, ERROR_INVALID, "it has shapes, but no width and height");
    if (json_array_size(shape) == 0)
        return read_box(box, drawing->size, &mask, error) &&
               export_add_mark(export, drawing, mark_of_shape(MARK_BOX, label, mask), error);

    bool is_one_polygon = json_is_number(json_array_get(shape, 0));
    for (size_t i = 0; i < (is_one_polygon ? 1 : json_array_size(shape)); i++) {
        const json_t *polygon = is_one_polygon ? shape : json_array_get(shape, i);
        if (!read_polygon(polygon, drawing->size, &mask, error) ||
            !export_add_mark(export, drawing, mark_of_shape(MARK_OUTLINE, label, mask), error))
            return false;
    }
    return true;
}

static bool read_annotation(void *context, const json_t *annotation, Error *error)
{
    Reader *reader = context;
    Export *export = reader->export;
    g_autofree char *image = id_of(annotation, "image_id");
    g_autofree char *category = id_of(annotation, "category_id");
    const json_t *index = json_object_get(reader->drawings, image);
    if (!index) {
        error_set(error, ERROR_INVALID, "no image has the id '%.100s'", image);
        return export_go_on(export, "an annotation", error);
    }
    Drawing *drawing = &export->drawings[json_integer_value(index)];
    const char *label = text_of(reader->labels, category);
    return read_shapes(export, drawing, annotation, label ? label : category, error) ||
           export_go_on(export, drawing->picture, error);
}

/* CVAT keeps the frames of instances_Train.json in images/Train. To be freed. */
static char *subset_of(const char *path)
{
    const char *start = strchr(path_name(path), '_'), *end = path_extension(path);
    return start && start < end ? g_strndup(start + 1, end - start - 1) : NULL;
}

bool coco_read(Export *export, Bytes text, Error *error)
{
    Bytes root;
    if (!json_text_root(text, &root, error))
        return false;
    Bytes categories = json_text_member(root, "categories");
    Bytes annotations = json_text_member(root, "annotations");
    if (!annotations.data)
        return failure(error, ERROR_INVALID, "it has \"images\", but no \"annotations\"");

    g_autofree char *subset = subset_of(export->path);
    json_auto_t *drawings = json_object(), *labels = json_object();
    Reader reader = {export, subset, drawings, labels};
    return (!categories.data || json_text_visit(text, categories, read_category, &reader, error)) &&
           json_text_visit(text, json_text_member(root, "images"), read_image, &reader, error) &&
           json_text_visit(text, annotations, read_annotation, &reader, error);
}
