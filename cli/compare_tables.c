/* A study's findings as CSV, and for the terminal. */
#include "base/json.h"
#include "base/numbers.h"
#include "cli/compare.h"
#include "cli/csv.h"
#include "cli/evaluate_report.h"

static void estimate_fields(Buffer *csv, const json_t *json)
{
    Estimate estimate = estimate_read(json);
    csv_number(csv, estimate.mean);
    csv_number(csv, estimate.deviation);
    csv_number(csv, estimate.low);
    csv_number(csv, estimate.high);
}

static void arm_rows(Buffer *csv, const json_t *part, const json_t *arm)
{
    for (Metric metric = 0; metric < METRIC_COUNT; metric++) {
        const json_t *estimate = json_object_get(arm, metric_names[metric]);
        if (!estimate)
            continue;
        csv_text(csv, text_of(part, "name"));
        csv_text(csv, text_of(arm, "name"));
        csv_text(csv, metric_names[metric]);
        estimate_fields(csv, estimate);
        csv_number(csv, number_of(estimate, "nulls"));
        csv_end_row(csv);
    }
}

void scores_rows(const json_t *findings, Buffer *csv)
{
    buffer_printf(csv, SCORES_HEADER);
    json_auto_t *parts = findings_parts(findings);
    const json_t *part, *arm;
    FOR_EACH (parts, i, part) {
        FOR_EACH (json_object_get(part, "arms"), j, arm)
            arm_rows(csv, part, arm);
    }
}

static void p_fields(Buffer *csv, json_t *p_values)
{
    const char *test;
    json_t *p;
    json_object_foreach(p_values, test, p) csv_number(csv, number_or_nan(p));
}

void comparisons_rows(const json_t *findings, Buffer *csv)
{
    buffer_printf(csv, COMPARISONS_HEADER);
    json_auto_t *parts = findings_parts(findings);
    const json_t *part, *pair;
    FOR_EACH (parts, i, part) {
        FOR_EACH (json_object_get(part, "comparisons"), j, pair) {
            csv_text(csv, text_of(part, "name"));
            csv_text(csv, text_of(pair, "arm"));
            csv_text(csv, text_of(pair, "baseline"));
            estimate_fields(csv, json_object_get(pair, "difference"));
            p_fields(csv, json_object_get(pair, "p"));
            p_fields(csv, json_object_get(pair, "p_holm"));
            csv_text(csv, text_of(pair, "verdict"));
            csv_end_row(csv);
        }
    }
}

static void print_arm(const json_t *arm, const json_t *against_first, int width)
{
    Estimate dice = estimate_read(json_object_get(arm, "dice"));
    printf("  ");
    print_name(text_of(arm, "name"), width);
    printf("  %.4f", dice.mean);
    if (!isnan(dice.deviation))
        printf(" ± %.4f", dice.deviation);
    if (!isnan(dice.low))
        printf("  %.4f to %.4f", dice.low, dice.high);
    if (against_first)
        printf("  %+.4f, %s", estimate_read(json_object_get(against_first, "difference")).mean,
               text_of(against_first, "verdict"));
    putchar('\n');
}

void findings_print(const json_t *findings)
{
    const json_t *part, *arm;
    int width = 0;
    FOR_EACH (json_object_get(findings, "arms"), i, arm)
        width = max_int(width, (int)strlen(text_of(arm, "name")));

    puts("Dice: the mean ± its deviation over seeds, its 95% interval, and against the first arm");
    json_auto_t *parts = findings_parts(findings);
    FOR_EACH (parts, i, part) {
        putchar('\n');
        print_name(text_of(part, "name"), 0);
        printf(", %.0f images\n", number_of(part, "images"));
        const json_t *pairs = json_object_get(part, "comparisons");
        FOR_EACH (json_object_get(part, "arms"), j, arm)
            print_arm(arm, j > 0 ? json_array_get(pairs, j - 1) : NULL, width);
    }
}
