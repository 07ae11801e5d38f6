#include "api/segment_reply.h"

#include <math.h>

#include "api/base64.h"
#include "base/json.h"
#include "imaging/coco_rle.h"
#include "imaging/polygon.h"
#include "pipeline/encode.h"

static const double SCORE_STEPS = 1e6; /* a float holds no more digits */

static json_t *describe_rect(Rect rect)
{
    return json_pack("[iiii]", rect.x, rect.y, rect.width, rect.height);
}

static json_t *describe_polygon(const Mask *mask)
{
    Polygon polygon = mask_polygon(mask, POLYGON_TOLERANCE);
    json_t *points = json_array();
    for (size_t i = 0; i < polygon.count; i++)
        json_array_append_new(points, json_pack("[ii]", polygon.points[i].x, polygon.points[i].y));
    polygon_free(&polygon);
    return points;
}

static json_t *describe_rle(const Mask *mask)
{
    char *counts = coco_rle_encode(mask);
    json_t *rle =
        json_pack("{s[ii] ss}", "size", mask->size.height, mask->size.width, "counts", counts);
    free(counts);
    return rle;
}

static json_t *describe_polyps(const Segmentation *result)
{
    json_t *polyps = json_array();
    for (size_t i = 0; i < result->polyp_count; i++) {
        const Polyp *polyp = &result->polyps[i];
        json_t *item = json_object();
        json_object_set_new(item, "score",
                            json_real_or_null(round(polyp->score * SCORE_STEPS) / SCORE_STEPS));
        json_object_set_new(item, "area", json_integer((json_int_t)polyp->area));
        json_object_set_new(item, "box", describe_rect(polyp->box));
        json_object_set_new(item, "polygon", describe_polygon(&polyp->mask));
        json_object_set_new(item, "rle", describe_rle(&polyp->mask));
        json_array_append_new(polyps, item);
    }
    return polyps;
}

static json_t *describe_scores(const Scores *scores)
{
    json_t *metrics = json_object();
    json_object_set_new(metrics, "dice", json_real_or_null(scores->dice));
    json_object_set_new(metrics, "iou", json_real_or_null(scores->iou));
    json_object_set_new(metrics, "sensitivity", json_real_or_null(scores->sensitivity));
    json_object_set_new(metrics, "specificity", json_real_or_null(scores->specificity));
    json_object_set_new(metrics, "precision", json_real_or_null(scores->precision));
    json_object_set_new(metrics, "tp", json_integer((json_int_t)scores->tp));
    json_object_set_new(metrics, "fp", json_integer((json_int_t)scores->fp));
    json_object_set_new(metrics, "fn", json_integer((json_int_t)scores->fn));
    json_object_set_new(metrics, "tn", json_integer((json_int_t)scores->tn));
    json_object_set_new(metrics, "both_empty", json_boolean(scores->both_empty));
    return metrics;
}

static json_t *describe_warnings(const Warnings *warnings)
{
    json_t *messages = json_array();
    for (int i = 0; i < warnings->count; i++)
        json_array_append_new(messages, json_string(warnings->messages[i]));
    return messages;
}

static json_t *describe(const Model *model, const Segmentation *result)
{
    json_t *reply = json_object();
    json_object_set_new(reply, "model", json_string(model->name));
    json_object_set_new(reply, "model_version", json_string(model->version));
    json_object_set_new(reply, "width", json_integer(result->size.width));
    json_object_set_new(reply, "height", json_integer(result->size.height));
    json_object_set_new(reply, "field_of_view", describe_rect(result->field_of_view));
    if (result->scored) {
        json_object_set_new(reply, "metrics", describe_scores(&result->scores));
        json_object_set_new(reply, "ground_truth_rule", json_string(result->truth_notes.rule));
    }
    json_object_set_new(reply, "warnings", describe_warnings(&result->warnings));
    json_object_set_new(reply, "polyps", describe_polyps(result));
    return reply;
}

/* Jansson would copy a map's megabytes, and check each character twice. Base64 needs no escapes, so
 * it goes straight into the body, in place of the object's closing brace. */
static void append_png_member(const Segmentation *result, Output output, Buffer *object)
{
    Buffer png = {0};
    segmentation_to_png(result, output_wants(output), &png);
    object->size--;
    buffer_printf(object, ",\"%s\":\"", output_names[output]);
    base64_encode(buffer_bytes(&png), object);
    buffer_printf(object, "\"}");
    buffer_free(&png);
}

static void write_json(unsigned wanted, const Model *model, const Segmentation *result,
                       Response *response)
{
    response_json(response, describe(model, result));
    for (Output output = OUTPUT_MASK; output < OUTPUT_COUNT; output++) {
        if (output == OUTPUT_MASK || (wanted & output_wants(output)))
            append_png_member(result, output, &response->body);
    }
}

static void write_png(Output output, const Model *model, const Segmentation *result,
                      Response *response)
{
    response->content_type = "image/png";
    segmentation_to_png(result, output_wants(output), &response->body);
    response_header(response, "Polypd-Model-Version", "%s", model->version);
    if (result->scored) {
        response_header(response, "Polypd-Dice", "%.15g", result->scores.dice);
        response_header(response, "Polypd-IoU", "%.15g", result->scores.iou);
        response_header(response, "Polypd-Ground-Truth-Rule", "%s", result->truth_notes.rule);
    }
    for (int i = 0; i < result->warnings.count; i++)
        response_header(response, "Polypd-Warning", "%s", result->warnings.messages[i]);
}

void segment_reply_write(const SegmentRequest *request, const Model *model,
                         const Segmentation *result, Response *response)
{
    if (request->output == OUTPUT_JSON)
        write_json(request->options.wanted, model, result, response);
    else
        write_png(request->output, model, result, response);
}
