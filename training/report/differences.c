#include "training/report/chart.h"
#include "training/report/sections.h"
#include "training/study/comparisons.h"

enum {
    BAR_WIDTH = 150,
    BAR_HEIGHT = 24,
    BAR_MARGIN = 6,
};

static const json_t *pairs_of(const json_t *part)
{
    return json_object_get(part, "comparisons");
}

static Estimate difference_of(const json_t *pair)
{
    return estimate_read(json_object_get(pair, "difference"));
}

/* One scale for the whole table, with 0 in the middle. */
static Axis difference_axis(const Report *report)
{
    double reach = 0.001;
    const json_t *part, *pair;
    FOR_EACH (report->parts, i, part) {
        FOR_EACH (pairs_of(part), j, pair) {
            Estimate difference = difference_of(pair);
            reach = fmax(reach, fabs(difference.mean));
            reach = fmax(reach, fmax(-difference.low, difference.high));
        }
    }
    return (Axis){-reach, reach, .from = BAR_MARGIN, .to = BAR_WIDTH - BAR_MARGIN};
}

static void bar_cell(Buffer *page, Estimate difference, Axis axis)
{
    markup(page, "<td><svg class='bar' viewBox='0 0 %d %d' aria-hidden='true'>", BAR_WIDTH,
           BAR_HEIGHT);
    markup(page, "<path class='zero' d='M%d 0v%d'/>", BAR_WIDTH / 2, BAR_HEIGHT);
    if (!isnan(difference.low))
        markup(page, "<path class='interval' d='M%.1f %dH%.1f'/>", axis_place(axis, difference.low),
               BAR_HEIGHT / 2, axis_place(axis, difference.high));
    markup(page, "<circle cx='%.1f' cy='%d' r='3'/></svg></td>", axis_place(axis, difference.mean),
           BAR_HEIGHT / 2);
}

static void p_cell(Buffer *page, double p)
{
    if (isnan(p))
        markup(page, "<td>–</td>");
    else if (p < 0.001)
        markup(page, "<td>&lt; 0.001</td>");
    else
        markup(page, "<td>%.3f</td>", p);
}

static void pair_row(Buffer *page, const json_t *pair, Axis axis)
{
    Estimate difference = difference_of(pair);
    markup(page, "<tr><th>%s <span class='spread'>against</span> %s</th><td>%+.3f",
           text_of(pair, "arm"), text_of(pair, "baseline"), difference.mean);
    if (!isnan(difference.low))
        markup(page, "<small>%+.3f to %+.3f</small>", difference.low, difference.high);
    markup(page, "</td>");
    bar_cell(page, difference, axis);

    const char *test, *verdict = text_of(pair, "verdict");
    json_t *p;
    json_object_foreach(json_object_get(pair, "p_holm"), test, p) p_cell(page, number_or_nan(p));
    const char *direction = difference.mean > 0 ? "better" : "worse";
    if (strcmp(verdict, VERDICT_CLEAR) == 0)
        markup(page, "<td><b class='%s'>%s</b></td>", direction, direction);
    else if (strcmp(verdict, VERDICT_THESE_RUNS) == 0)
        markup(page, "<td>%s<small>in %s</small></td>", direction, verdict);
    else
        markup(page, "<td class='spread'>%s</td>", verdict);
    markup(page, "</tr>\n");
}

void section_differences(Buffer *page, const Report *report)
{
    if (json_array_size(report->arms) < 2)
        return;
    markup(page,
           "<section><h2>Do the arms differ?</h2><p>The tests over frames ask whether a difference "
           "in Dice would hold on other frames, and the test over seeds whether it would hold if "
           "the models were trained again. An arm is called better or worse when all three "
           "p-values, with Holm’s correction, are below 0.05. “Undecided” does not mean equal: see "
           "how much the interval allows.</p>"
           "<div class='table'><table><tr><th></th><th>Difference</th><th></th>"
           "<th>Frames<small>paired t</small></th><th>Frames<small>Wilcoxon</small></th>"
           "<th>Seeds<small>paired t</small></th><th>Verdict</th></tr>");
    Axis axis = difference_axis(report);
    const json_t *part, *pair;
    FOR_EACH (report->parts, i, part) {
        markup(page, "<tr class='group'><th colspan='7'>%s</th></tr>", text_of(part, "name"));
        FOR_EACH (pairs_of(part), j, pair)
            pair_row(page, pair, axis);
    }
    markup(page, "</table></div></section>\n");
}
