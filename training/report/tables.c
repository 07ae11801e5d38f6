#include "training/report/sections.h"

static const struct {
    const char *title;
    int decimals;
    bool lower_is_better;
} columns[METRIC_COUNT] = {
    [METRIC_DICE] = {"Dice", 3},
    [METRIC_IOU] = {"IoU", 3},
    [METRIC_SENSITIVITY] = {"Sensitivity", 3},
    [METRIC_SPECIFICITY] = {"Specificity", 3},
    [METRIC_PRECISION] = {"Precision", 3},
    [METRIC_HD95] = {"HD95, pixels", 1, true},
    [METRIC_DELTA1] = {"δ1", 3},
    [METRIC_DELTA2] = {"δ2", 3},
    [METRIC_DELTA3] = {"δ3", 3},
    [METRIC_ABS_REL] = {"AbsRel", 3, true},
    [METRIC_RMSE] = {"RMSE", 4, true},
    [METRIC_LOG10] = {"log10", 3, true},
};

static bool is_study(const Report *report)
{
    return json_array_size(report->arms) > 1;
}

/* In a study, a data set heads its arms' rows. A lone arm's row goes by the data set. */
static void start_row(Buffer *page, const Report *report, const json_t *part, size_t arm)
{
    if (arm == 0) {
        markup(page, is_study(report) ? "<tr class='group'><th colspan='7'>" : "<tr><th>");
        markup(page, "%s <small>%.0f frames</small></th>", text_of(part, "name"),
               number_of(part, "images"));
    }
    if (is_study(report)) {
        markup(page, "<tr><th>");
        markup_arm(page, arm, text_of(json_array_get(report->arms, arm), "name"));
        markup(page, "</th>");
    }
}

static Estimate estimate_of(const json_t *arm, Metric metric)
{
    return estimate_read(json_object_get(arm, metric_names[metric]));
}

/* As far as the table shows: a tie there has no winner. */
static bool is_best(const json_t *part, const json_t *arm, Metric metric)
{
    double scale = pow(10, columns[metric].decimals) * (columns[metric].lower_is_better ? -1 : 1);
    size_t as_good = 0;
    const json_t *other;
    FOR_EACH (arms_of(part), i, other)
        as_good += round(estimate_of(other, metric).mean * scale) >=
                   round(estimate_of(arm, metric).mean * scale);
    return as_good == 1 && json_array_size(arms_of(part)) > 1;
}

static void score_cell(Buffer *page, const Report *report, const json_t *part, const json_t *arm,
                       Metric metric)
{
    Estimate score = estimate_of(arm, metric);
    int decimals = columns[metric].decimals;
    if (isnan(score.mean)) {
        markup(page, "<td>–</td>");
        return;
    }
    buffer_printf(page, is_best(part, arm, metric) ? "<td><b>%.*f</b>" : "<td>%.*f", decimals,
                  score.mean);
    if (!isnan(score.deviation))
        buffer_printf(page, " <span class='spread'>± %.*f</span>", decimals, score.deviation);
    if (!isnan(score.low))
        buffer_printf(page, "<small>%.*f to %.*f</small>", decimals, score.low, decimals,
                      score.high);
    double nulls =
        number_of(json_object_get(arm, metric_names[metric]), "nulls") / (double)report->seeds;
    if (nulls > 0)
        buffer_printf(page, "<small class='caution'>%.*f left out</small>", nulls != floor(nulls),
                      nulls);
    markup(page, "</td>");
}

static bool part_has(const json_t *part, Metric metric)
{
    bool found = false;
    const json_t *arm;
    FOR_EACH (arms_of(part), i, arm)
        found |= json_object_get(arm, metric_names[metric]) != NULL;
    return found;
}

static const json_t *last_part(const Report *report)
{
    return json_array_get(report->parts, json_array_size(report->parts) - 1);
}

static void score_table(Buffer *page, const Report *report, Metric first, Metric end)
{
    if (!part_has(last_part(report), first))
        return;
    markup(page, "<div class='table'><table><tr><th></th>");
    for (Metric metric = first; metric < end; metric++)
        markup(page, "<th>%s</th>", columns[metric].title);
    const json_t *part, *arm;
    FOR_EACH (report->parts, i, part) {
        if (!part_has(part, first))
            continue;
        FOR_EACH (arms_of(part), j, arm) {
            start_row(page, report, part, j);
            for (Metric metric = first; metric < end; metric++)
                score_cell(page, report, part, arm, metric);
            markup(page, "</tr>\n");
        }
    }
    markup(page, "</table></div>");
}

void section_scores(Buffer *page, const Report *report)
{
    markup(page, "<section><h2>Scores</h2><p>The mean%s, over its 95%% interval.%s</p>",
           report->seeds > 1 ? " ± the standard deviation between seeds" : "",
           is_study(report) ? " The best mean is bold, however slight its lead." : "");
    score_table(page, report, 0, FIRST_DEPTH_METRIC);
    score_table(page, report, FIRST_DEPTH_METRIC, METRIC_COUNT);
    markup(page, "</section>\n");
}

static const json_t *sizes_of(const json_t *part, size_t arm)
{
    return json_object_get(json_array_get(arms_of(part), arm), "by_size");
}

static void size_cell(Buffer *page, const json_t *size)
{
    double images = number_of(size, "images"), dice = number_of(size, "dice");
    if (images == 0) {
        markup(page, "<td>–</td>");
        return;
    }
    Estimate estimate = estimate_read(size);
    markup(page, "<td style='background:rgba(213,94,0,%.2f)'>%.3f", 0.45 * (1 - dice), dice);
    markup(page, " <span class='spread'>n = %.0f</span>", images);
    if (!isnan(estimate.low))
        markup(page, "<small>%.3f to %.3f</small>", estimate.low, estimate.high);
    markup(page, "</td>");
}

/* It has a column for each size that any data set has. */
void section_sizes(Buffer *page, const Report *report)
{
    const json_t *all_sizes = sizes_of(last_part(report), 0), *size, *part;
    if (!all_sizes)
        return;
    markup(page,
           "<section><h2>Dice by polyp size</h2><p>Size is the share of the frame that the "
           "true mask covers. A darker cell is worse.%s</p>",
           json_array_size(report->parts) > 1 ? " Over sets, the frames are pooled." : "");
    markup(page, "<div class='table'><table><tr><th></th>");
    FOR_EACH (all_sizes, i, size) {
        if (number_of(size, "images") > 0)
            markup(page, "<th>%s</th>", text_of(size, "size"));
    }
    FOR_EACH (report->parts, i, part) {
        for (size_t arm = 0; sizes_of(part, arm); arm++) {
            start_row(page, report, part, arm);
            FOR_EACH (all_sizes, j, size) {
                if (number_of(size, "images") > 0)
                    size_cell(page, json_array_get(sizes_of(part, arm), j));
            }
            markup(page, "</tr>\n");
        }
    }
    markup(page, "</table></div></section>\n");
}

static const struct {
    const char *key, *title;
    double unit;
    int decimals;
} costs[] = {
    {"input_size", "Input, pixels", 1, 0},
    {"parameters", "Parameters, M", 1e6, 2},
    {"gmac", "GMAC", 1, 3},
    {"latency_ms", "Latency, ms", 1, 2},
    {"memory_bytes", "Memory, MiB", 1 << 20, 1},
    {"training_seconds", "Training, min", 60, 1},
};

static void cost_row(Buffer *page, const json_t *arm, size_t index)
{
    markup(page, "<tr><th>");
    markup_arm(page, index, text_of(arm, "name"));
    if (text_of(arm, "definition") && strcmp(text_of(arm, "definition"), text_of(arm, "name")) != 0)
        markup(page, "<small class='below'>%s</small>", text_of(arm, "definition"));
    markup(page, "</th>");
    for (size_t i = 0; i < COUNT_OF(costs); i++) {
        const json_t *cost = json_object_get(arm, costs[i].key);
        if (json_is_number(cost))
            buffer_printf(page, "<td>%.*f</td>", costs[i].decimals,
                          number_or_nan(cost) / costs[i].unit);
        else if (cost)
            markup(page, "<td>–</td>");
    }
    if (text_of(arm, "device"))
        markup(page, "<td><small>%s</small></td>", text_of(arm, "device"));
    markup(page, "</tr>\n");
}

void section_cost(Buffer *page, const Report *report)
{
    const json_t *first = json_array_get(report->arms, 0), *arm;
    if (!json_object_get(first, "parameters"))
        return;
    markup(page, "<section><h2>Cost</h2>");
    if (text_of(first, "device"))
        markup(page, "<p>Latency and memory are those of the network alone, on one frame in fp32. "
                     "Times are medians over the seeds, and compare only on one idle machine.</p>");
    markup(page, "<div class='table'><table><tr><th></th>");
    for (size_t i = 0; i < COUNT_OF(costs); i++)
        if (json_object_get(first, costs[i].key))
            markup(page, "<th>%s</th>", costs[i].title);
    if (text_of(first, "device"))
        markup(page, "<th>Device</th>");
    FOR_EACH (report->arms, i, arm)
        cost_row(page, arm, i);
    markup(page, "</table></div></section>\n");
}
