#include "training/report/chart.h"

#include <math.h>

#include "base/memory.h"
#include "training/report/markup.h"

enum {
    MOST_STEPS = 6,
    WIDTH = 470,
    HEIGHT = 290,
    LEFT = 46,
    RIGHT = WIDTH - 16,
    TOP = 10,
    BOTTOM = HEIGHT - 44,
};

/* A span below this is drawn as this, and rounding may cost this share of a step. */
static const double LEAST_SPAN = 0.001, ROUNDING = 1e-6;

Axis axis_covering(double least, double most, double from, double to)
{
    double rough = fmax(most - least, LEAST_SPAN) / MOST_STEPS;
    double decade = pow(10, floor(log10(rough))), digit = rough / decade;
    double step = decade * (digit <= 1 ? 1 : digit <= 2 ? 2 : digit <= 5 ? 5 : 10);
    double low = floor(least / step + ROUNDING) * step, high = ceil(most / step - ROUNDING) * step;
    return (Axis){low, fmax(high, low + step), step, from, to};
}

static int tick_count(Axis axis)
{
    return (int)lround((axis.high - axis.low) / axis.step) + 1;
}

static double tick_value(Axis axis, int tick)
{
    return (round(axis.low / axis.step) + tick) * axis.step;
}

static int tick_decimals(Axis axis)
{
    return (int)fmax(ceil(-log10(axis.step) - ROUNDING), 0);
}

void axis_draw_across(Buffer *page, Axis axis, double top, double bottom)
{
    for (int tick = 0; tick < tick_count(axis); tick++) {
        double value = tick_value(axis, tick), x = axis_place(axis, value);
        markup(page, "<path class='grid' d='M%.1f %.1fV%.1f'/>", x, top, bottom);
        buffer_printf(page, "<text class='tick' x='%.1f' y='%.1f' text-anchor='middle'>%.*f</text>",
                      x, bottom + 16, tick_decimals(axis), value);
    }
}

static void axis_draw_upright(Buffer *page, Axis axis)
{
    for (int tick = 0; tick < tick_count(axis); tick++) {
        double value = tick_value(axis, tick), y = axis_place(axis, value);
        markup(page, "<path class='grid' d='M%d %.1fH%d'/>", LEFT, y, RIGHT);
        buffer_printf(page, "<text class='tick' x='%d' y='%.1f' text-anchor='end'>%.*f</text>",
                      LEFT - 7, y + 4, tick_decimals(axis), value);
    }
}

void chart_add_line(Chart *chart, size_t arm)
{
    APPEND(chart->lines, chart->count) = (Line){arm};
}

void chart_add_point(Chart *chart, double x, double y)
{
    Line *line = &chart->lines[chart->count - 1];
    if (!isnan(y))
        APPEND(line->vertices, line->count) = (Vertex){x, y};
}

static void draw_line(Buffer *page, const Line *line, Axis x, Axis y)
{
    markup(page, "<path class='line' stroke='%s' d='", arm_colour(line->arm));
    for (size_t i = 0; i < line->count; i++)
        markup(page, "%s%.1f %.1f", i == 0 ? "M" : "L", axis_place(x, line->vertices[i].x),
               axis_place(y, line->vertices[i].y));
    markup(page, line->count == 1 ? "h0' style='stroke-width:6'/>" : "'/>");
}

static void draw_chart(const Chart *chart, Vertex least, Vertex most, Buffer *page)
{
    Axis x = axis_covering(least.x, fmax(most.x, least.x + MOST_STEPS), LEFT, RIGHT);
    Axis y = axis_covering(least.y, most.y, BOTTOM, TOP);
    markup(page, "<figure><figcaption>%s</figcaption>", chart->title);
    markup(page, "<svg viewBox='0 0 %d %d' role='img' aria-label='%s'>", WIDTH, HEIGHT,
           chart->title);
    axis_draw_across(page, x, TOP, BOTTOM);
    axis_draw_upright(page, y);
    for (size_t i = 0; i < chart->count; i++)
        draw_line(page, &chart->lines[i], x, y);
    markup(page, "<text class='tick' x='%d' y='%d' text-anchor='middle'>%s</text>",
           (LEFT + RIGHT) / 2, HEIGHT - 8, chart->x_label);
    markup(page, "</svg></figure>\n");
}

void chart_finish(Chart *chart, Buffer *page)
{
    Vertex least = {INFINITY, INFINITY}, most = {-INFINITY, -INFINITY};
    for (const Line *line = chart->lines; line < chart->lines + chart->count; line++) {
        for (const Vertex *at = line->vertices; at < line->vertices + line->count; at++) {
            least = (Vertex){fmin(least.x, at->x), fmin(least.y, at->y)};
            most = (Vertex){fmax(most.x, at->x), fmax(most.y, at->y)};
        }
    }
    if (least.x <= most.x)
        draw_chart(chart, least, most, page);
    for (size_t i = 0; i < chart->count; i++)
        free(chart->lines[i].vertices);
    free(chart->lines);
}
