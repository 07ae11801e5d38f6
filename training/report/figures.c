#include "training/report/chart.h"
#include "training/report/sections.h"

enum {
    PLOT_WIDTH = 960,
    PLOT_LEFT = 290,
    PLOT_RIGHT = 770,
    ROW_HEIGHT = 24,
    LONGEST_LABEL = 36, /* characters */
};

static const json_t *dice_of(const json_t *arm)
{
    return json_object_get(arm, "dice");
}

static bool has_dice(const json_t *part)
{
    return dice_of(json_array_get(arms_of(part), 0));
}

static Axis dice_axis(const Report *report)
{
    double least = 1, most = 0;
    const json_t *part, *arm, *seed;
    FOR_EACH (report->parts, i, part) {
        FOR_EACH (arms_of(part), j, arm) {
            Estimate dice = estimate_read(dice_of(arm));
            least = fmin(least, dice.low);
            most = fmax(most, dice.high);
            FOR_EACH (json_object_get(dice_of(arm), "seeds"), k, seed) {
                least = fmin(least, number_or_nan(seed));
                most = fmax(most, number_or_nan(seed));
            }
        }
    }
    return axis_covering(least, most, PLOT_LEFT, PLOT_RIGHT);
}

static void draw_label(Buffer *page, const char *style, int x, int y, const char *text)
{
    bool fits = g_utf8_strlen(text, -1) <= LONGEST_LABEL;
    g_autofree char *shown = fits ? g_strdup(text) : g_utf8_substring(text, 0, LONGEST_LABEL - 1);
    markup(page, "<text class='%s' x='%d' y='%d'>%s%s</text>", style, x, y + 4, shown,
           fits ? "" : "…");
}

static void draw_estimate(Buffer *page, const json_t *dice, size_t arm, Axis axis, int y)
{
    Estimate estimate = estimate_read(dice);
    markup(page, "<g stroke='%s' fill='%s'>", arm_colour(arm), arm_colour(arm));
    if (!isnan(estimate.low))
        markup(page, "<path class='interval' d='M%.1f %dH%.1f'/>", axis_place(axis, estimate.low),
               y, axis_place(axis, estimate.high));
    const json_t *seed;
    FOR_EACH (json_object_get(dice, "seeds"), i, seed) {
        if (!isnan(estimate.deviation))
            markup(page, "<path d='M%.1f %dv14'/>", axis_place(axis, number_or_nan(seed)), y - 7);
    }
    markup(page, "<circle cx='%.1f' cy='%d' r='4'/></g>", axis_place(axis, estimate.mean), y);

    markup(page, "<text class='strong' x='%d' y='%d'>%.3f</text>", PLOT_RIGHT + 30, y + 4,
           estimate.mean);
    if (!isnan(estimate.low))
        markup(page, "<text class='tick' x='%d' y='%d'>%.3f to %.3f</text>", PLOT_RIGHT + 82, y + 4,
               estimate.low, estimate.high);
}

/* Returns the height that the rows take. A lone arm shares its data set's row. */
static int draw_rows(Buffer *rows, const Report *report, Axis axis)
{
    bool several = json_array_size(report->arms) > 1;
    int y = ROW_HEIGHT / 2;
    const json_t *part, *arm;
    FOR_EACH (report->parts, i, part) {
        if (!has_dice(part))
            continue;
        draw_label(rows, "strong", 0, y, text_of(part, "name"));
        y += several ? ROW_HEIGHT : 0;
        FOR_EACH (arms_of(part), j, arm) {
            if (several)
                draw_label(rows, "", 14, y, text_of(arm, "name"));
            draw_estimate(rows, dice_of(arm), j, axis, y);
            y += ROW_HEIGHT;
        }
        y += ROW_HEIGHT / 3;
    }
    return y - ROW_HEIGHT / 2;
}

static bool any_has_dice(const Report *report)
{
    return has_dice(json_array_get(report->parts, json_array_size(report->parts) - 1));
}

void section_dice(Buffer *page, const Report *report)
{
    if (!any_has_dice(report))
        return;
    Axis axis = dice_axis(report);
    Buffer rows = {0};
    int height = draw_rows(&rows, report, axis);

    markup(page, "<section><h2>Dice</h2><p>A dot is the mean, and a bar its 95%% interval.%s</p>",
           report->seeds > 1 ? " The ticks are the single seeds." : "");
    markup(page, "<svg viewBox='0 0 %d %d' role='img' aria-label='Dice on each data set'>",
           PLOT_WIDTH, height + ROW_HEIGHT);
    axis_draw_across(page, axis, 0, height);
    buffer_append(page, rows.data, rows.size);
    markup(page, "</svg></section>\n");
    buffer_free(&rows);
}

static void draw_legend(Buffer *page, const Report *report)
{
    if (json_array_size(report->arms) == 1)
        return;
    const json_t *arm;
    markup(page, "<p class='legend'>");
    FOR_EACH (report->arms, i, arm)
        markup_arm(page, i, text_of(arm, "name"));
    markup(page, "</p>");
}

static void draw_percentiles(Buffer *page, const json_t *part)
{
    Chart chart = {text_of(part, "name"), "percentile of frames"};
    const json_t *arm, *dice;
    FOR_EACH (arms_of(part), i, arm) {
        const json_t *percentiles = json_object_get(arm, "dice_percentiles");
        chart_add_line(&chart, i);
        FOR_EACH (percentiles, j, dice)
            chart_add_point(&chart, 100.0 * j / (json_array_size(percentiles) - 1),
                            number_or_nan(dice));
    }
    chart_finish(&chart, page);
}

void section_spread(Buffer *page, const Report *report)
{
    if (!any_has_dice(report))
        return;
    markup(page, "<section><h2>Dice, frame by frame</h2><p>Frames are sorted from worst to best. A "
                 "curve that starts late has polyps that were missed outright.</p>");
    draw_legend(page, report);
    markup(page, "<div class='figures'>");
    size_t parts = json_array_size(report->parts), sets = parts > 1 ? parts - 1 : 1;
    for (size_t i = 0; i < sets; i++)
        draw_percentiles(page, json_array_get(report->parts, i));
    markup(page, "</div></section>\n");
}

static void draw_curves(Buffer *page, const Report *report, const char *key, const char *title)
{
    Chart chart = {title, "epoch"};
    const json_t *arm, *run, *epoch;
    FOR_EACH (report->arms, i, arm) {
        FOR_EACH (json_object_get(arm, "runs"), j, run) {
            chart_add_line(&chart, i);
            FOR_EACH (json_object_get(run, "curve"), k, epoch)
                chart_add_point(&chart, number_of(epoch, "epoch"),
                                number_or_nan(json_object_get(epoch, key)));
        }
    }
    chart_finish(&chart, page);
}

void section_learning(Buffer *page, const Report *report)
{
    if (!json_object_get(json_array_get(report->arms, 0), "runs"))
        return;
    markup(page, "<section><h2>Learning curves</h2><p>A line for each seed. Losses compare only "
                 "between arms that have the same loss function.</p>");
    draw_legend(page, report);
    markup(page, "<div class='figures'>");
    draw_curves(page, report, "loss", "Training loss");
    draw_curves(page, report, "dice", "Dice on validation");
    markup(page, "</div></section>\n");
}
