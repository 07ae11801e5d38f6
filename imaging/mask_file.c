/* No fixed threshold reads every mask: "above 127" empties a 0/1 file, and "not black" takes in the
 * noise of a JPEG. So the file's levels are looked at first, and the cut is made halfway between
 * black and the level that the polyp was drawn in. What could mean two things is refused. */
#include "imaging/mask_file.h"

#include <stdio.h>

#include "base/memory.h"
#include "base/numbers.h"
#include "imaging/classes.h"

typedef struct {
    Raster raster;
    Levels levels;
    Classes classes;
    MaskNotes *notes;
} Reading;

#define set_rule(reading, ...) \
    snprintf((reading)->notes->rule, sizeof(reading)->notes->rule, __VA_ARGS__)

static bool reading_open(Reading *reading, Bytes file, RasterOptions options, Error *error)
{
    if (!raster_read(file, options, &reading->raster, error))
        return false;
    reading->levels = levels_create(&reading->raster);
    reading->classes = classes_find(&reading->levels);
    return true;
}

static void reading_close(Reading *reading)
{
    raster_free(&reading->raster);
    levels_free(&reading->levels);
}

/* Compression leaves white a little short of full scale, which must not move the usual cut. */
static int halfway(int darker, int brighter)
{
    int full = brighter <= UINT8_MAX ? UINT8_MAX : UINT16_MAX;
    return (darker + (brighter >= full - full / 16 ? full : brighter)) / 2;
}

static bool is_uniform(const Reading *reading)
{
    const Levels *levels = &reading->levels;
    int noise = reading->classes.soft ? classes_tolerance(levels) : 0;
    return !levels->coloured && levels->peak - reading->classes.darkest <= noise;
}

/* A real polyp may fill most of a frame, but not its corners, where the lens sees nothing. */
static bool surrounds_the_rest(const Mask *mask)
{
    Size size = mask->size;
    size_t rim = 0;
    int corners = 0;
    for (size_t i = 0; i < mask->count; i++) {
        Run run = mask->runs[i];
        int ends = (run.start == 0) + (run.end == size.width);
        bool outer_row = run.y == 0 || run.y == size.height - 1;
        corners += outer_row ? ends : 0;
        rim += outer_row ? run.end - run.start : ends;
    }
    return corners >= 3 && rim > (size_t)size.width + size.height;
}

static bool refuse_classes(const Classes *classes, Error *error)
{
    const int most_listed = 8;
    Buffer list = {0};
    for (int i = 0; i < min_int(classes->count, most_listed); i++)
        buffer_printf(&list, "%s%d", i > 0 ? ", " : "", classes->levels[i]);
    error_set(error, ERROR_INVALID,
              "the mask has several classes (values %s%s): set foreground to the polyp's value",
              (const char *)list.data, classes->count > most_listed ? " and more" : "");
    buffer_free(&list);
    return false;
}

static bool refuse_inverted(const Reading *reading, Error *error)
{
    if (reading->levels.coloured)
        return failure(error, ERROR_INVALID,
                       "the mask's background is not black: set foreground to the polyp's colour, "
                       "such as #ff0000");
    return failure(error, ERROR_INVALID,
                   "the mask looks inverted, with its border marked as polyp: set foreground to 0 "
                   "if the polyp is the %s part, or to %d if it is not",
                   reading->levels.from_alpha ? "transparent" : "dark", reading->classes.levels[0]);
}

/* Which bands are lit, as a number from 1 to 7. */
static int hue(const uint8_t *pixel)
{
    int half = max_int(pixel[0], max_int(pixel[1], pixel[2])) / 2;
    return (pixel[0] > half) | (pixel[1] > half) << 1 | (pixel[2] > half) << 2;
}

/* Looks at the middle of each run, away from the fringes that compression leaves. */
static bool has_several_hues(const Image *image, const Mask *mask)
{
    const size_t smallest_share = 20;
    size_t areas[1 << RGB] = {0}, total = mask_area(mask);
    for (size_t i = 0; i < mask->count; i++) {
        Run run = mask->runs[i];
        areas[hue(image_row(image, run.y) + (run.start + run.end) / 2 * RGB)] +=
            run.end - run.start;
    }
    int hues = 0;
    for (size_t i = 0; i < COUNT_OF(areas); i++)
        hues += areas[i] > total / smallest_share;
    return hues > 1;
}

static void warn_of_doubts(Reading *reading, const Mask *mask, int cut)
{
    const size_t grey_share = 20;
    Warnings *warnings = &reading->notes->warnings;
    size_t unexplained = reading->classes.unexplained;
    if (is_uniform(reading))
        warnings_add(warnings, "the mask marks every pixel as polyp");
    bool beyond_noise = !reading->levels.coloured && unexplained > mask_area(mask) / grey_share;
    if (reading->levels.lossy ? beyond_noise : unexplained > 0)
        warnings_add(warnings, "the mask is not two-valued: its grey levels were cut above %d",
                     cut);
    if (reading->levels.coloured) {
        Image image = raster_into_image(&reading->raster);
        if (reading->classes.count > 1 || has_several_hues(&image, mask))
            warnings_add(warnings, "the mask has several colours, and all were taken as polyp: set "
                                   "foreground to choose one");
        image_free(&image);
    }
}

static bool select_automatically(Reading *reading, Mask *mask, Error *error)
{
    const Levels *levels = &reading->levels;
    const Classes *classes = &reading->classes;
    bool faint = levels->lossy && levels->peak < FAINT;
    if (levels->peak == 0 || (faint && levels->peak == classes->darkest)) { /* black, as rounded */
        set_rule(reading, "all black");
        return true;
    }
    if (faint)
        return failure(error, ERROR_INVALID,
                       "the mask's values reach only %d, and in a lossy file such labels cannot be "
                       "told from noise: save it as PNG, or with the polyp white",
                       levels->peak);
    if (levels->coloured && classes->unexplained > size_pixels(levels->size) / 4)
        return failure(error, ERROR_INVALID,
                       "this looks like a photograph, not a mask: were the two swapped?");
    if (!levels->coloured && classes->count > 1)
        return refuse_classes(classes, error);

    int cut = halfway(0, classes->levels[0]);
    *mask = levels_select(levels, cut + 1, UINT16_MAX);
    if (surrounds_the_rest(mask) && !is_uniform(reading))
        return refuse_inverted(reading, error);
    set_rule(reading, "%s above %d",
             levels->from_alpha ? "alpha"
             : levels->coloured ? "brightest channel"
                                : "values",
             cut);
    warn_of_doubts(reading, mask, cut);
    return true;
}

/* In a soft mask, a value reaches halfway to the classes on either side of it. */
static Mask select_value(Reading *reading, int value)
{
    const Classes *classes = &reading->classes;
    int tolerance = classes_tolerance(&reading->levels);
    int low = value > 0 ? halfway(0, value) + 1 : 0, high = UINT16_MAX;
    bool present = value == 0;
    for (int i = classes->count - 1; i >= 0; i--) {
        int level = classes->levels[i];
        if (abs(level - value) <= tolerance)
            present = true;
        else if (level > value)
            high = halfway(value, level);
        else
            low = max_int(low, halfway(level, value) + 1);
    }
    if (!classes->soft) {
        set_rule(reading, "values equal to %d", value);
        return levels_select(&reading->levels, value, value);
    }
    set_rule(reading, "values from %d to %d", low, min_int(high, reading->levels.full_scale));
    return present ? levels_select(&reading->levels, low, high) : (Mask){reading->levels.size};
}

static Mask select_colour(Reading *reading, uint32_t colour)
{
    const int wanted[RGB] = {colour >> 16 & 0xff, colour >> 8 & 0xff, colour & 0xff};
    int brightest = max_int(wanted[0], max_int(wanted[1], wanted[2]));
    int tolerance = reading->classes.soft ? (brightest ? brightest : UINT8_MAX) / 2 : 0;
    set_rule(reading, "colours within %d of #%06x", tolerance, colour);

    Image image = raster_into_image(&reading->raster);
    Mask mask = {image.size};
    for (int y = 0; y < image.size.height; y++) {
        const uint8_t *pixel = image_row(&image, y);
        for (int x = 0; x < image.size.width; x++, pixel += RGB) {
            bool near = true;
            for (int band = 0; band < RGB; band++)
                near &= abs(pixel[band] - wanted[band]) <= tolerance;
            if (near)
                mask_add_run(&mask, y, x, x + 1);
        }
    }
    image_free(&image);
    return mask;
}

static bool select_foreground(Reading *reading, Foreground foreground, Mask *mask, Error *error)
{
    *mask = (Mask){reading->levels.size};
    if (foreground.kind == FOREGROUND_AUTO)
        return select_automatically(reading, mask, error);
    *mask = foreground.kind == FOREGROUND_VALUE ? select_value(reading, (int)foreground.value)
                                                : select_colour(reading, foreground.value);
    if (mask->count == 0 && !is_uniform(reading))
        warnings_add(&reading->notes->warnings,
                     "the mask has marks, but none in the given foreground: it was taken as empty");
    return true;
}

/* A palette's colours are what people see, so they come first. Its indices count when a number is
 * asked for that is not one of its greys, or when the palette was never filled in. */
static bool needs_indices(const Reading *reading, Foreground foreground)
{
    const Levels *levels = &reading->levels;
    if (reading->raster.palette == PALETTE_NONE || foreground.kind == FOREGROUND_COLOUR)
        return false;
    if (foreground.kind == FOREGROUND_AUTO)
        return reading->raster.palette == PALETTE_BLACK && !levels->from_alpha;
    if (levels->coloured || levels->from_alpha)
        return true;
    Mask greys = levels_select(levels, (int)foreground.value, (int)foreground.value);
    bool absent = greys.count == 0;
    mask_free(&greys);
    return absent && foreground.value > 0;
}

bool mask_read(Bytes file, size_t max_pixels, Foreground foreground, Mask *mask, MaskNotes *notes,
               Error *error)
{
    MaskNotes unwanted;
    Reading reading = {.notes = notes ? notes : &unwanted};
    *reading.notes = (MaskNotes){0};
    *mask = (Mask){0};

    bool ok = reading_open(&reading, file, (RasterOptions){max_pixels}, error);
    if (ok && needs_indices(&reading, foreground)) {
        reading_close(&reading);
        ok = reading_open(&reading, file, (RasterOptions){max_pixels, .indices = true}, error);
    }
    ok = ok && select_foreground(&reading, foreground, mask, error);
    if (!ok)
        mask_free(mask);
    reading_close(&reading);
    return ok;
}
