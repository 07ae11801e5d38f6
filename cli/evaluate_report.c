#include "cli/evaluate_report.h"

#include <stdio.h>
#include <string.h>

#include "base/json.h"
#include "base/log.h"
#include "base/numbers.h"
#include "cli/csv.h"

enum {
    WARNINGS_SHOWN = 5, /* for each data set */
    NARROWEST_COLUMN = 7,
    INTERVAL_COLUMN = 16,
    SIZE_COLUMN = 13,
};

static const char MEAN_LABEL[] = "mean over sets";

/* The metrics from `first` up to `end`. */
typedef struct {
    Metric first, end;
} MetricGroup;

static const MetricGroup MASK_METRICS = {0, FIRST_DEPTH_METRIC};
static const MetricGroup DEPTH_METRICS = {FIRST_DEPTH_METRIC, METRIC_COUNT};

static bool has_group(const TestSet *set, MetricGroup group)
{
    return (group.first == FIRST_DEPTH_METRIC ? set->evaluation.depths : set->evaluation.masks) > 0;
}

static size_t sets_with_group(const Results *results, MetricGroup group)
{
    size_t count = 0;
    for (size_t i = 0; i < results->count; i++)
        count += has_group(&results->sets[i], group);
    return count;
}

/* Every data set weighs the same, whatever its size. */
static void mean_over_sets(const Results *results, Mean means[METRIC_COUNT])
{
    for (Metric metric = 0; metric < METRIC_COUNT; metric++) {
        double sum = 0;
        size_t count = 0;
        for (size_t i = 0; i < results->count; i++) {
            double value = results->sets[i].evaluation.means[metric].value;
            sum += isnan(value) ? 0 : value;
            count += !isnan(value);
        }
        means[metric] = (Mean){.value = count ? sum / (double)count : NAN};
    }
}

/* For a grid of one seed. The caller frees the array alone. */
static Evaluation *list_evaluations(const TestSet *first, size_t count)
{
    Evaluation *evaluations = xcalloc(count, sizeof *evaluations);
    for (size_t i = 0; i < count; i++)
        evaluations[i] = first[i].evaluation;
    return evaluations;
}

/* {"dice_interval", "by_size"} of the data sets from `first`, taken together. */
static json_t *dice_details(const TestSet *first, size_t count)
{
    g_autofree Evaluation *evaluations = list_evaluations(first, count);
    ScoreGrid grid = {evaluations, count, 1};
    json_auto_t *dice = estimate_metric(grid, METRIC_DICE);
    return json_pack("{sO so}", "dice_interval", json_object_get(dice, "interval"), "by_size",
                     estimate_by_size(grid));
}

void results_log_warnings(const Results *results)
{
    for (const TestSet *set = results->sets; set < results->sets + results->count; set++) {
        size_t count = 0;
        for (size_t i = 0; i < set->evaluation.count; i++) {
            const char *warnings = set->evaluation.samples[i].warnings;
            if (warnings && count++ < WARNINGS_SHOWN)
                log_warning("%s: %s", set->dataset.samples[i].image, warnings);
        }
        if (count > WARNINGS_SHOWN) {
            log_warning("%s: %zu more frames have warnings, which --per-image lists",
                        set->dataset.name, count - WARNINGS_SHOWN);
        }
    }
}

static int column_width(Metric metric)
{
    return max_int((int)strlen(metric_names[metric]), NARROWEST_COLUMN);
}

void print_name(const char *name, int width)
{
    g_autofree char *valid = g_utf8_make_valid(name, -1);
    for (const char *c = valid; *c; c++)
        putchar(g_ascii_iscntrl(*c) ? '?' : *c);
    printf("%*s", max_int(width - (int)g_utf8_strlen(valid, -1), 0), "");
}

static void print_means(const Mean *means, MetricGroup group)
{
    for (Metric metric = group.first; metric < group.end; metric++) {
        if (isnan(means[metric].value))
            printf("  %*s", column_width(metric), "-");
        else
            printf("  %*.*f", column_width(metric), metric == METRIC_HD95 ? 1 : 4,
                   means[metric].value);
    }
    putchar('\n');
}

static void print_nulls(const TestSet *set, MetricGroup group)
{
    for (Metric metric = group.first; metric < group.end; metric++) {
        size_t nulls = set->evaluation.means[metric].nulls;
        if (nulls > 0) {
            print_name(set->dataset.name, 0);
            printf(": %s leaves out %zu of %zu images, where %s\n", metric_names[metric], nulls,
                   set->dataset.count, metric == METRIC_HD95 ? "a mask is empty" : "it is 0/0");
        }
    }
}

static int name_width(const Results *results)
{
    int width = (int)strlen(MEAN_LABEL);
    for (size_t i = 0; i < results->count; i++)
        width = max_int(width, (int)strlen(results->sets[i].dataset.name));
    return width;
}

static void print_table(const Results *results, MetricGroup group)
{
    const TestSet *end = results->sets + results->count;
    int width = name_width(results);

    printf("\n%-*s  images", width, "data set");
    for (Metric metric = group.first; metric < group.end; metric++)
        printf("  %*s", column_width(metric), metric_names[metric]);
    putchar('\n');
    for (const TestSet *set = results->sets; set < end; set++) {
        if (has_group(set, group)) {
            print_name(set->dataset.name, width);
            printf("  %6zu", set->dataset.count);
            print_means(set->evaluation.means, group);
        }
    }
    if (sets_with_group(results, group) > 1) {
        Mean means[METRIC_COUNT];
        mean_over_sets(results, means);
        printf("%-*s  %6s", width, MEAN_LABEL, "");
        print_means(means, group);
    }
    for (const TestSet *set = results->sets; set < end; set++)
        print_nulls(set, group);
}

/* It has a column for each size that any data set has. */
static void print_details(const char *name, int width, const json_t *details,
                          const json_t *all_sizes)
{
    char cell[64] = "-";
    double low, high;
    if (json_unpack(json_object_get(details, "dice_interval"), "[ff]", &low, &high) == 0)
        snprintf(cell, sizeof cell, "%.4f to %.4f", low, high);
    print_name(name, width);
    printf("  %*s", INTERVAL_COLUMN, cell);

    for (size_t i = 0; i < json_array_size(all_sizes); i++) {
        const json_t *size = json_array_get(json_object_get(details, "by_size"), i);
        double images = number_of(size, "images");
        snprintf(cell, sizeof cell, "%.4f (%.0f)", number_of(size, "dice"), images);
        if (number_of(json_array_get(all_sizes, i), "images") > 0)
            printf("  %*s", SIZE_COLUMN, images > 0 ? cell : "-");
    }
    putchar('\n');
}

static void print_dice_table(const Results *results)
{
    json_auto_t *all = dice_details(results->sets, results->count);
    const json_t *sizes = json_object_get(all, "by_size");
    int width = name_width(results);
    printf("\nDice: its 95%% bootstrap interval, and by the polyp's share of the frame (images)\n");
    printf("\n%-*s  %*s", width, "data set", INTERVAL_COLUMN, "interval");
    for (size_t i = 0; i < json_array_size(sizes); i++) {
        if (number_of(json_array_get(sizes, i), "images") > 0)
            printf("  %*s", SIZE_COLUMN, text_of(json_array_get(sizes, i), "size"));
    }
    putchar('\n');
    for (const TestSet *set = results->sets; set < results->sets + results->count; set++) {
        json_auto_t *details = dice_details(set, 1);
        if (has_group(set, MASK_METRICS))
            print_details(set->dataset.name, width, details, sizes);
    }
    if (sets_with_group(results, MASK_METRICS) > 1)
        print_details("all sets", width, all, sizes);
}

void results_print(const Results *results)
{
    if (results->model) {
        print_name(results->model->name, 0);
        printf(" (%s)", results->model->version);
    } else {
        printf("Predictions");
    }
    if (results->prompt)
        printf(", given the true %s,", true_prompt_names[results->prompt]);
    printf(" at threshold %g: means over images, each at its own size\n", results->threshold);
    if (sets_with_group(results, MASK_METRICS) > 0) {
        print_table(results, MASK_METRICS);
        print_dice_table(results);
    }
    if (sets_with_group(results, DEPTH_METRICS) > 0)
        print_table(results, DEPTH_METRICS);
}

static json_t *group_json(const Mean *means, MetricGroup group, bool with_nulls)
{
    json_t *object = json_object(), *nulls = json_object();
    for (Metric metric = group.first; metric < group.end; metric++) {
        const char *name = metric_names[metric];
        json_object_set_new(object, name, json_real_or_null(means[metric].value));
        json_object_set_new(nulls, name, json_integer((json_int_t)means[metric].nulls));
    }
    if (with_nulls)
        json_object_set(object, "nulls", nulls);
    json_decref(nulls);
    return object;
}

static json_t *set_json(const TestSet *set)
{
    const Mean *means = set->evaluation.means;
    json_t *object = json_pack("{s:o, s:I}", "name", json_text(set->dataset.name), "images",
                               (json_int_t)set->dataset.count);
    json_object_update_new(object, group_json(means, MASK_METRICS, has_group(set, MASK_METRICS)));
    json_object_update_new(object, dice_details(set, 1));
    json_object_set_new(object, "seen", overlap_json(&set->overlap));
    if (has_group(set, DEPTH_METRICS))
        json_object_set_new(object, "depth", group_json(means, DEPTH_METRICS, true));
    return object;
}

json_t *results_json(const Results *results)
{
    json_t *sets = json_array();
    for (size_t i = 0; i < results->count; i++)
        json_array_append_new(sets, set_json(&results->sets[i]));

    Mean means[METRIC_COUNT];
    mean_over_sets(results, means);
    json_t *mean = group_json(means, MASK_METRICS, false);
    json_object_update_new(mean, dice_details(results->sets, results->count));
    if (sets_with_group(results, DEPTH_METRICS) > 0)
        json_object_set_new(mean, "depth", group_json(means, DEPTH_METRICS, false));

    const Model *model = results->model;
    return json_pack("{s:o?, s:s?, s:f, s:s, s:o, s:o}", "model",
                     model ? json_text(model->name) : NULL, "model_version",
                     model ? model->version : NULL, "threshold", results->threshold, "prompt",
                     true_prompt_names[results->prompt], "datasets", sets, "mean", mean);
}

bool results_page(const Results *results, size_t worst, Buffer *page, Error *error)
{
    const Model *model = results->model;
    g_autofree Evaluation *evaluations = list_evaluations(results->sets, results->count);
    json_auto_t *facts = model ? model_facts(model) : NULL;
    if (model)
        json_object_set_new(facts, "version", json_string(model->version));
    const char *plain = model ? model->name : "Predictions";
    g_autofree char *prompted =
        xasprintf("%s, given the true %s", plain, true_prompt_names[results->prompt]);
    Contender scored = {
        results->prompt ? prompted : plain, {evaluations, results->count, 1}, facts};
    Evidence evidence = {&scored, 1, results->sets, results->count, results->threshold};
    json_auto_t *findings = findings_json(&evidence);
    return report_write(page, &evidence, findings, worst, error);
}

void frame_columns(Buffer *csv)
{
    buffer_printf(csv, "dataset,image,");
    for (Metric metric = 0; metric < METRIC_COUNT; metric++)
        buffer_printf(csv, "%s,", metric_names[metric]);
    buffer_printf(csv, "tp,fp,fn,tn,both_empty,seen,");
}

void frame_fields(const TestSet *set, const Evaluation *evaluation, size_t frame, Buffer *csv)
{
    const SampleScores *scores = &evaluation->samples[frame];
    csv_text(csv, set->dataset.name);
    csv_text(csv, set->dataset.samples[frame].name);
    for (Metric metric = 0; metric < METRIC_COUNT; metric++)
        csv_number(csv, scores->metrics[metric]);

    const Scores *pixels = &scores->pixels;
    const size_t counts[] = {pixels->tp, pixels->fp, pixels->fn, pixels->tn, pixels->both_empty};
    for (size_t i = 0; i < COUNT_OF(counts); i++)
        csv_number(csv, scores->has_mask ? (double)counts[i] : NAN);
    csv_text(csv, overlap_name(&set->overlap, frame));
}

void per_image_header(Buffer *csv)
{
    frame_columns(csv);
    buffer_printf(csv, "mask_rule,warnings\n");
}

void per_image_rows(const Results *results, Buffer *csv)
{
    for (const TestSet *set = results->sets; set < results->sets + results->count; set++) {
        for (size_t i = 0; i < set->dataset.count; i++) {
            frame_fields(set, &set->evaluation, i, csv);
            csv_text(csv, set->evaluation.samples[i].rule);
            csv_text(csv, set->evaluation.samples[i].warnings);
            csv_end_row(csv);
        }
    }
}
