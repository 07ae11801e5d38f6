/* "CVAT for images 1.1": <annotations> holds an <image> for each frame, and that its shapes. */
#include <expat.h>
#include <glib.h>
#include <math.h>
#include <string.h>

#include "base/numbers.h"
#include "datasets/exports/export.h"
#include "imaging/cvat_rle.h"
#include "imaging/fill.h"

enum {
    DEPTH_OF_ROOT = 1,
    DEPTH_OF_IMAGES,
    DEPTH_OF_SHAPES,
    PIECE_BYTES = 16 << 20,
    MAX_BOX_NUMBER = 1 << 20,
};

typedef const char **Attributes; /* names and values by turns */

static const char *attribute(Attributes attributes, const char *name)
{
    while (*attributes && strcmp(*attributes, name) != 0)
        attributes += 2;
    return *attributes ? attributes[1] : NULL;
}

typedef struct {
    double *values;
    size_t count;
} Numbers;

/* Appends those of one attribute. */
static bool take_numbers(Attributes attributes, const char *name, Numbers *numbers, Error *error)
{
    static const char separators[] = ",; ";
    const char *text = attribute(attributes, name);
    if (!text)
        return failure(error, ERROR_INVALID, "%s is missing", name);
    for (char *end; *(text += strspn(text, separators)); text = end) {
        double value = g_ascii_strtod(text, &end);
        if (end == text || !strchr(separators, *end) || !isfinite(value))
            return failure(error, ERROR_INVALID, "%s holds '%.20s', which is no number", name,
                           text);
        APPEND(numbers->values, numbers->count) = value;
    }
    return true;
}

static bool take_number(Attributes attributes, const char *name, double *value, Error *error)
{
    Numbers numbers = {0};
    bool ok = take_numbers(attributes, name, &numbers, error) &&
              (numbers.count == 1 || failure(error, ERROR_INVALID, "%s=\"%.20s\" is not one number",
                                             name, attribute(attributes, name)));
    *value = ok ? numbers.values[0] : 0;
    free(numbers.values);
    return ok;
}

static bool take_pair(Attributes attributes, const char *x, const char *y, Corner *pair,
                      Error *error)
{
    return take_number(attributes, x, &pair->x, error) &&
           take_number(attributes, y, &pair->y, error);
}

static bool read_polygon(Attributes attributes, Size size, Mask *mask, Error *error)
{
    Numbers numbers = {0};
    bool ok = take_numbers(attributes, "points", &numbers, error) &&
              (numbers.count % 2 == 0 || failure(error, ERROR_INVALID, "a point lacks its y"));
    g_autofree Corner *corners = xcalloc(numbers.count / 2, sizeof *corners);
    for (size_t i = 0; i < numbers.count / 2; i++)
        corners[i] = (Corner){numbers.values[2 * i], numbers.values[2 * i + 1]};
    free(numbers.values);
    return ok && fill_polygon(corners, numbers.count / 2, size, mask, error);
}

static bool read_mask(Attributes attributes, Size size, Mask *mask, Error *error)
{
    Corner at, extent;
    if (!take_pair(attributes, "left", "top", &at, error) ||
        !take_pair(attributes, "width", "height", &extent, error))
        return false;
    if (fmin(extent.x, extent.y) < 1 ||
        fmax(fmax(fabs(at.x), fabs(at.y)), fmax(extent.x, extent.y)) > MAX_BOX_NUMBER)
        return failure(error, ERROR_INVALID, "no frame has a box of %gx%g at %g, %g", extent.x,
                       extent.y, at.x, at.y);

    Numbers numbers = {0};
    bool ok = take_numbers(attributes, "rle", &numbers, error);
    g_autofree int64_t *lengths = xcalloc(numbers.count, sizeof *lengths);
    for (size_t i = 0; i < numbers.count; i++)
        lengths[i] = llround(numbers.values[i]);
    free(numbers.values);
    Rect box = {(int)at.x, (int)at.y, (int)extent.x, (int)extent.y};
    return ok && cvat_rle_decode(lengths, numbers.count, box, size, mask, error);
}

/* Both turn about their centres. */
static bool fill_turned(Attributes attributes, Figure *figure, Size size, Mask *mask, Error *error)
{
    figure->pivot = (Corner){(figure->top_left.x + figure->bottom_right.x) / 2,
                             (figure->top_left.y + figure->bottom_right.y) / 2};
    return (!attribute(attributes, "rotation") ||
            take_number(attributes, "rotation", &figure->degrees, error)) &&
           fill_figure(figure, size, mask, error);
}

static bool read_box(Attributes attributes, Size size, Mask *mask, Error *error)
{
    Figure box = {0};
    return take_pair(attributes, "xtl", "ytl", &box.top_left, error) &&
           take_pair(attributes, "xbr", "ybr", &box.bottom_right, error) &&
           fill_turned(attributes, &box, size, mask, error);
}

static bool read_ellipse(Attributes attributes, Size size, Mask *mask, Error *error)
{
    Corner centre, radius;
    if (!take_pair(attributes, "cx", "cy", &centre, error) ||
        !take_pair(attributes, "rx", "ry", &radius, error))
        return false;
    Figure ellipse = {{centre.x - radius.x, centre.y - radius.y},
                      {centre.x + radius.x, centre.y + radius.y},
                      .is_ellipse = true};
    return fill_turned(attributes, &ellipse, size, mask, error);
}

static const struct {
    const char *element;
    MarkKind kind;
    bool (*read)(Attributes attributes, Size size, Mask *mask, Error *error);
} SHAPES[] = {
    {"polygon", MARK_OUTLINE, read_polygon},
    {"mask", MARK_OUTLINE, read_mask},
    {"ellipse", MARK_OUTLINE, read_ellipse},
    {"box", MARK_BOX, read_box},
};

static bool read_shape(Export *export, Drawing *drawing, const char *element, Attributes attributes,
                       Error *error)
{
    const char *label = attribute(attributes, "label");
    for (size_t i = 0; i < COUNT_OF(SHAPES); i++) {
        if (strcmp(element, SHAPES[i].element) != 0)
            continue;
        Mask mask;
        if (!SHAPES[i].read(attributes, drawing->size, &mask, error))
            return failure_within(error, "<%s>", element);
        return export_add_mark(export, drawing, mark_of_shape(SHAPES[i].kind, label, mask), error);
    }
    return strcmp(element, "tag") == 0 ||
           export_add_mark(export, drawing, (Mark){MARK_POINTER, label}, error);
}

typedef struct {
    Export *export;
    XML_Parser parser;
    int depth;
    Drawing *drawing; /* of the open <image>, unless that is at fault */
    Error *error;
} Reader;

static bool read_image(Reader *reader, Attributes attributes, Error *error)
{
    const char *name = attribute(attributes, "name");
    if (!name)
        return failure(error, ERROR_INVALID, "an <image> has no name");
    Drawing *drawing = export_add_drawing(reader->export, name, attribute(attributes, "subset"));
    Corner size;
    if (!take_pair(attributes, "width", "height", &size, error) ||
        !drawing_set_size(drawing, size.x, size.y, error))
        return export_go_on(reader->export, name, error);
    reader->drawing = drawing;
    return true;
}

static bool read_element(Reader *reader, const char *name, Attributes attributes, Error *error)
{
    if (reader->depth == DEPTH_OF_ROOT && strcmp(name, "annotations") != 0)
        return failure(error, ERROR_UNSUPPORTED,
                       "CVAT's XML starts with <annotations>, not <%.40s>", name);
    if (reader->depth == DEPTH_OF_IMAGES) {
        reader->drawing = NULL;
        if (strcmp(name, "track") == 0)
            return failure(error, ERROR_UNSUPPORTED,
                           "tracks are not read: export as 'CVAT for images', not for video");
        return strcmp(name, "image") != 0 || read_image(reader, attributes, error);
    }
    return reader->depth != DEPTH_OF_SHAPES || !reader->drawing ||
           read_shape(reader->export, reader->drawing, name, attributes, error) ||
           export_go_on(reader->export, reader->drawing->picture, error);
}

static void on_start(void *context, const char *name, Attributes attributes)
{
    Reader *reader = context;
    reader->depth++;
    if (!read_element(reader, name, attributes, reader->error))
        XML_StopParser(reader->parser, XML_FALSE);
}

static void on_end(void *context, const char *name)
{
    (void)name;
    ((Reader *)context)->depth--;
}

/* Expat loads no external entity unless asked to, and limits what internal ones expand to. */
bool cvat_xml_read(Export *export, Bytes text, Error *error)
{
    XML_Parser parser = XML_ParserCreate(NULL);
    Reader reader = {export, parser, .error = error};
    XML_SetUserData(parser, &reader);
    XML_SetElementHandler(parser, on_start, on_end);
    bool ok = true;
    for (size_t done = 0; ok && done < text.size; done += PIECE_BYTES) {
        size_t size = min_size(PIECE_BYTES, text.size - done);
        ok = XML_Parse(parser, (const char *)text.data + done, (int)size, done + size == text.size);
    }
    if (!ok && XML_GetErrorCode(parser) != XML_ERROR_ABORTED)
        error_set(error, ERROR_INVALID, "%s", XML_ErrorString(XML_GetErrorCode(parser)));
    if (!ok)
        error_prefix(error, "line %lu", XML_GetCurrentLineNumber(parser));
    XML_ParserFree(parser);
    return ok;
}
