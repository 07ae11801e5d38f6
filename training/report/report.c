#include "training/report/report.h"

#include "training/report/sections.h"

__asm__(".pushsection .rodata\n"
        "report_css:\n"
        ".incbin \"training/report/report.css\"\n"
        ".byte 0\n"
        ".popsection");
extern const char report_css[] __attribute__((visibility("hidden")));

static const char *plural(size_t count)
{
    return count == 1 ? "" : "s";
}

static void write_head(Buffer *page, const char *title)
{
    markup(page,
           REPORT_SIGNATURE
           "<meta charset='utf-8'>\n"
           "<meta name='viewport' content='width=device-width, initial-scale=1'>\n"
           "<meta http-equiv='Content-Security-Policy' "
           "content=\"default-src 'none'; style-src 'unsafe-inline'; img-src data:\">\n"
           "<title>%s</title>\n",
           title);
    buffer_printf(page, "<style>\n%s</style>\n", report_css);
}

static void write_heading(Buffer *page, const Report *report, const json_t *findings)
{
    size_t arms = json_array_size(report->arms);
    size_t sets = json_array_size(json_object_get(findings, "datasets"));
    const json_t *first = json_array_get(report->arms, 0), *run;
    g_autofree char *subject =
        arms == 1 ? xstrdup(text_of(first, "name")) : xasprintf("A study of %zu arms", arms);
    g_autofree char *title =
        sets == 1
            ? xasprintf("%s on %s", subject, text_of(json_array_get(report->parts, 0), "name"))
            : xasprintf("%s on %zu data sets", subject, sets);
    write_head(page, title);
    markup(page, "<header><p class='kind'>Polyp segmentation</p><h1>%s</h1><p>", title);
    if (text_of(first, "version"))
        markup(page, "Model version %s · ", text_of(first, "version"));
    FOR_EACH (json_object_get(first, "runs"), i, run) {
        if (i == 0)
            markup(page, "Seed%s ", plural(report->seeds));
        markup(page, "%s%s", text_of(run, "seed"), i + 1 < report->seeds ? ", " : " · ");
    }
    if (json_object_get(first, "frames"))
        markup(page, "%.0f frames to learn from · ", number_of(first, "frames"));
    markup(page, "Threshold %g · polypd %s</p></header>\n", number_of(findings, "threshold"),
           text_of(findings, "polypd"));
}

static void write_warnings(Buffer *page, const Report *report)
{
    const json_t *part;
    FOR_EACH (report->parts, i, part) {
        const json_t *seen = json_object_get(part, "seen");
        double same = number_of(seen, "same"), near = number_of(seen, "near");
        if (same + near > 0)
            markup(page,
                   "<p class='warning'><b>%s is not all new.</b> Of its %.0f frames, training or "
                   "validation had %.0f as the same file and %.0f as a near copy. Their scores "
                   "flatter a model.</p>\n",
                   text_of(part, "name"), number_of(part, "images"), same, near);
    }
}

static void write_method(Buffer *page, const Report *report)
{
    markup(page,
           "<section class='method'><h2>Method</h2><ul>"
           "<li>Each frame is scored by itself, at its own size and without stretching the "
           "probabilities. A data set’s score is the mean over its frames, and in the mean over "
           "sets each weighs the same."
           "<li>Two empty masks have Dice and IoU 1. A score that is 0/0 is left out, and such "
           "frames are counted as a mean over seeds. "
           "So is HD95, the 95th-percentile Hausdorff distance, when either mask is empty: it says "
           "nothing of polyps that were missed."
           "<li>Intervals are percentile bootstraps of 10,000 resamples, of %s."
           "<li>Frames are taken to be independent. Where many come from one video, intervals are "
           "too narrow and p-values too small.",
           report->seeds > 1 ? "both frames and seeds; few seeds understate how far runs vary"
                             : "frames; they leave out how far a model varies from seed to seed");
    if (json_array_size(report->arms) > 1)
        markup(page, "<li>Tests are two-sided, and only Dice is tested. Holm’s correction covers "
                     "the pairs of arms within one data set and one test.");
    if (json_object_get(json_array_get(report->arms, 0), "runs"))
        markup(page, "<li>Each run kept its best epoch on validation, or without validation its "
                     "last. No test score chose anything.");
    markup(page, "</ul></section>\n");
}

bool report_write(Buffer *page, const Evidence *evidence, const json_t *findings, size_t worst,
                  Error *error)
{
    json_auto_t *parts = findings_parts(findings);
    Report report = {arms_of(findings), parts, evidence->arms->scores.seeds};

    write_heading(page, &report, findings);
    write_warnings(page, &report);
    section_dice(page, &report);
    section_differences(page, &report);
    section_scores(page, &report);
    section_sizes(page, &report);
    section_spread(page, &report);
    section_learning(page, &report);
    section_cost(page, &report);
    if (!section_worst_frames(page, evidence, worst, error))
        return false;
    write_method(page, &report);
    return true;
}
