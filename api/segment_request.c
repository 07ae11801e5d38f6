#include "api/segment_request.h"

#include <math.h>

#include "api/fields.h"
#include "server/bytes.h"

const char *const output_names[] = {"json", "mask", "depth", "probability", "overlay", NULL};

enum {
    IMAGE,
    GROUND_TRUTH,
    FOREGROUND,
    MODEL,
    THRESHOLD,
    MIN_AREA,
    CROP,
    INCLUDE,
    OUTPUT,
    DEPTH,
    POINTS,
    BOX,
    FIELD_COUNT,
};

static const Field fields[FIELD_COUNT + 1] = {
    [IMAGE] = {"image", FIELD_FILE},
    [GROUND_TRUTH] = {"ground_truth", FIELD_FILE},
    [FOREGROUND] = {"foreground", FIELD_LIST},
    [MODEL] = {"model", FIELD_WORD},
    [THRESHOLD] = {"threshold", FIELD_NUMBER},
    [MIN_AREA] = {"min_area", FIELD_NUMBER},
    [CROP] = {"crop", FIELD_WORD},
    [INCLUDE] = {"include", FIELD_LIST},
    [OUTPUT] = {"output", FIELD_WORD},
    [DEPTH] = {"depth", FIELD_FILE},
    [POINTS] = {"points", FIELD_NESTED},
    [BOX] = {"box", FIELD_NESTED},
};

unsigned output_wants(Output output)
{
    static const unsigned flags[OUTPUT_COUNT] = {
        [OUTPUT_DEPTH] = WANT_DEPTH,
        [OUTPUT_PROBABILITY] = WANT_PROBABILITY,
        [OUTPUT_OVERLAY] = WANT_OVERLAY,
    };
    return flags[output];
}

/* Each of these readers leaves its result as it is if the field was not given. */

static bool read_number(const Bytes *values, int field, double max, bool whole, double *number,
                        Error *error)
{
    const char *text = (const char *)values[field].data;
    if (!text)
        return true;
    char *end;
    *number = strtod(text, &end);
    if (!*end && *number >= 0 && *number <= max && (!whole || *number == floor(*number)))
        return true;
    return failure(error, ERROR_USAGE, "%s must be a %snumber from 0 to %.0f, not '%s'",
                   fields[field].name, whole ? "whole " : "", max, text);
}

static bool read_choice(Bytes word, int field, const char *const *names, int *choice, Error *error)
{
    if (word.size == 0)
        return true;
    for (*choice = 0; names[*choice]; ++*choice) {
        if (bytes_spell(word, names[*choice]))
            return true;
    }
    Buffer list = {0};
    for (int i = 0; names[i]; i++)
        buffer_printf(&list, "%s%s", i ? ", " : "", names[i]);
    error_set(error, ERROR_USAGE, "%s must be one of %s, not '%.*s'", fields[field].name,
              (char *)list.data, (int)word.size, word.data);
    buffer_free(&list);
    return false;
}

static bool read_include(Bytes list, unsigned *wanted, Error *error)
{
    while (list.size) {
        Bytes word = bytes_trim(bytes_split(&list, ','));
        int extra = 0;
        if (!read_choice(word, INCLUDE, &output_names[OUTPUT_DEPTH], &extra, error))
            return false;
        if (word.size)
            *wanted |= output_wants(OUTPUT_DEPTH + extra);
    }
    return true;
}

static bool read_outputs(const Bytes *values, SegmentRequest *request, Error *error)
{
    int output = OUTPUT_JSON;
    unsigned included = 0;
    if (!read_choice(values[OUTPUT], OUTPUT, output_names, &output, error) ||
        !read_include(values[INCLUDE], &included, error))
        return false;
    if (output != OUTPUT_JSON && (included & ~output_wants(output))) {
        return failure(error, ERROR_USAGE,
                       "include adds to the JSON reply, and output=%s asks for one PNG instead",
                       output_names[output]);
    }
    request->output = output;
    request->options.wanted = included | output_wants(output);
    if (output == OUTPUT_DEPTH && !values[GROUND_TRUTH].data)
        request->options.wanted = WANT_DEPTH_ALONE;
    return true;
}

static bool read_ground_truth(const Bytes *values, SegmentOptions *options, Error *error)
{
    options->ground_truth = values[GROUND_TRUTH];
    const char *foreground = (const char *)values[FOREGROUND].data;
    if (foreground && !foreground_parse(foreground, &options->foreground, error))
        return false;
    if (options->foreground.kind != FOREGROUND_AUTO && !options->ground_truth.data)
        return failure(error, ERROR_USAGE,
                       "foreground describes a ground_truth, and there is none");
    return true;
}

static bool read_outline(const Bytes *values, SegmentOptions *options, Error *error)
{
    double threshold = options->threshold, min_area = (double)options->min_area;
    int crop = options->crop;
    if (!read_number(values, THRESHOLD, 1, false, &threshold, error) ||
        !read_number(values, MIN_AREA, INT32_MAX, true, &min_area, error) ||
        !read_choice(values[CROP], CROP, crop_names, &crop, error))
        return false;
    options->threshold = (float)threshold;
    options->min_area = (size_t)min_area;
    options->crop = crop;
    return true;
}

bool segment_request_read(const Request *http, SegmentRequest *request, Error *error)
{
    *request = (SegmentRequest){.options = SEGMENT_DEFAULTS};
    Bytes values[FIELD_COUNT] = {0};
    if (!fields_read(http, fields, values, &request->arena, error))
        return false;
    if (!values[IMAGE].data) {
        return failure(
            error, ERROR_USAGE,
            "there is no image: send it as the body, or as 'image' in a form or in JSON");
    }
    request->image = values[IMAGE];
    request->options.depth = values[DEPTH];
    request->model = (const char *)values[MODEL].data;
    return read_outline(values, &request->options, error) && read_outputs(values, request, error) &&
           read_ground_truth(values, &request->options, error) &&
           user_prompt_parse((const char *)values[POINTS].data, (const char *)values[BOX].data,
                             &request->options.prompt, error);
}

void segment_request_free(SegmentRequest *request)
{
    arena_free(&request->arena);
}
