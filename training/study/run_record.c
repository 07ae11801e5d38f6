#include "training/study/run_record.h"

#include "base/file.h"
#include "base/json.h"
#include "training/checkpoint.h"
#include "training/study/findings.h"

#define FORMAT "polypd-run-1"

static const size_t MAX_RECORD_BYTES = (size_t)1 << 30;

static const struct {
    const char *name;
    size_t offset;
} pixel_counts[] = {
    {"tp", offsetof(Scores, tp)},
    {"fp", offsetof(Scores, fp)},
    {"fn", offsetof(Scores, fn)},
    {"tn", offsetof(Scores, tn)},
};

static size_t *pixel_count(Scores *pixels, size_t which)
{
    return (size_t *)((char *)pixels + pixel_counts[which].offset);
}

static bool check_record(const json_t *record, const json_t *asked, Error *error)
{
    if (g_strcmp0(text_of(record, "format"), FORMAT) != 0)
        return failure(error, ERROR_CONFLICT, "it is not the record of a run");
    return run_matches(json_object_get(record, "asked"), asked, error);
}

json_t *run_record_open(const char *path, const json_t *asked, Error *error)
{
    if (!file_exists(path))
        return json_pack("{ss sO s[] s{}}", "format", FORMAT, "asked", asked, "curve", "scores");
    Buffer file = {0};
    bool read = file_read(path, MAX_RECORD_BYTES, &file, error);
    json_auto_t *record = read ? json_loadb((char *)file.data, file.size, 0, NULL) : NULL;
    buffer_free(&file);
    if (!read)
        return NULL;
    if (check_record(record, asked, error))
        return json_incref(record);
    error_prefix(error, "%s is from another study; choose another --out", path);
    return NULL;
}

bool run_record_save(const json_t *record, const char *path, Error *error)
{
    g_autofree char *text = json_dumps(record, JSON_COMPACT);
    return make_parent_directories(path, error) &&
           file_write(path, (Bytes){(uint8_t *)text, strlen(text)}, WRITE_DURABLE, error);
}

static void forget_model(json_t *record)
{
    json_object_del(record, "version");
    json_object_del(record, "timing");
    json_object_set_new(record, "scores", json_object());
}

void run_record_rewind(json_t *record, int epochs)
{
    json_t *curve = json_object_get(record, "curve");
    for (size_t i = json_array_size(curve); i-- > 0;)
        if (number_of(json_array_get(curve, i), "epoch") > epochs)
            json_array_remove(curve, i);
    forget_model(record);
}

void run_record_add_epoch(json_t *record, const TrainingStatus *status)
{
    json_array_append_new(json_object_get(record, "curve"),
                          json_pack("{si sf so}", "epoch", status->epoch, "loss", status->loss,
                                    "dice", json_real_or_null(status->dice)));
}

void run_record_set_model(json_t *record, const Model *model)
{
    if (g_strcmp0(text_of(record, "version"), model->version) != 0)
        forget_model(record);
    json_object_set_new(record, "version", json_string(model->version));
    json_object_set_new(record, "provenance", json_loads(model->provenance, 0, NULL));
    json_object_set_new(record, "facts", model_facts(model));
}

static void append_to_column(json_t *columns, const char *name, json_t *value)
{
    if (!json_object_get(columns, name))
        json_object_set_new(columns, name, json_array());
    json_array_append_new(json_object_get(columns, name), value);
}

void run_record_set_scores(json_t *record, const char *set_hash, const Evaluation *evaluation)
{
    json_t *columns = json_object();
    for (size_t frame = 0; frame < evaluation->count; frame++) {
        SampleScores *scores = &evaluation->samples[frame];
        for (Metric metric = 0; metric < FIRST_DEPTH_METRIC; metric++)
            append_to_column(columns, metric_names[metric],
                             json_real_or_null(scores->metrics[metric]));
        for (size_t i = 0; i < COUNT_OF(pixel_counts); i++)
            append_to_column(columns, pixel_counts[i].name,
                             json_integer((json_int_t)*pixel_count(&scores->pixels, i)));
    }
    json_object_set_new(json_object_get(record, "scores"), set_hash, columns);
}

static bool read_frame(const json_t *columns, size_t frame, SampleScores *scores)
{
    bool sound = scores->has_mask = true;
    for (Metric metric = 0; metric < METRIC_COUNT; metric++) {
        const json_t *value = json_array_get(json_object_get(columns, metric_names[metric]), frame);
        scores->metrics[metric] = number_or_nan(value);
        sound &= value || metric >= FIRST_DEPTH_METRIC;
    }
    Scores *pixels = &scores->pixels;
    for (size_t i = 0; i < COUNT_OF(pixel_counts); i++) {
        const json_t *value = json_array_get(json_object_get(columns, pixel_counts[i].name), frame);
        json_int_t count = json_integer_value(value);
        *pixel_count(pixels, i) = (size_t)count;
        sound &= json_is_integer(value) && count >= 0 && count <= INT_MAX;
    }
    pixels->both_empty = pixels->tp + pixels->fp + pixels->fn == 0;
    return sound && !isnan(scores->metrics[METRIC_DICE]);
}

bool run_record_get_scores(const json_t *record, const char *set_hash, size_t frames,
                           Evaluation *evaluation)
{
    const json_t *columns = json_object_get(json_object_get(record, "scores"), set_hash);
    *evaluation = (Evaluation){xcalloc(frames, sizeof(SampleScores)), frames};
    for (size_t frame = 0; frame < frames; frame++) {
        if (!read_frame(columns, frame, &evaluation->samples[frame])) {
            evaluation_free(evaluation);
            return false;
        }
    }
    evaluation_summarize(evaluation);
    return true;
}
