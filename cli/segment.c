/* `polypd segment`: masks for files and folders of frames. This file reads the options and reports;
 * segment_plan.c decides what may be written, and segment_batch.c does the work. */
#include <stdio.h>
#include <string.h>

#include "base/file.h"
#include "base/json.h"
#include "base/log.h"
#include "cli/commands.h"
#include "cli/csv.h"
#include "cli/result_file.h"
#include "cli/segment_batch.h"
#include "cli/segment_options.h"
#include "models/catalog.h"

static const char SCORES_HEADER[] = "file,mask,width,height,polyps,area,score,error\n";
static const char *const FORMATS[] = {"png", NULL};

static bool want_map(const char *name, unsigned *wanted, Error *error)
{
    for (const OutputKind *kind = output_kinds; kind->name; kind++) {
        if (g_ascii_strcasecmp(kind->name, name) == 0) {
            *wanted |= kind->wanted;
            return true;
        }
    }
    return failure(error, ERROR_USAGE, "--include: '%s' is not depth, probability or overlay",
                   name);
}

static bool parse_include(Words lists, unsigned *wanted, Error *error)
{
    for (size_t i = 0; i < lists.count; i++) {
        g_auto(GStrv) names = g_strsplit_set(lists.items[i], ", ", 0);
        for (char **name = names; *name; name++) {
            if (**name && !want_map(*name, wanted, error))
                return false;
        }
    }
    return true;
}

/* Shards are started with one command line, and must not replace each other's rows. */
static char *scores_path(const char *given, Shard shard)
{
    if (shard.count == 1)
        return xstrdup(given);
    const char *extension = path_extension(given);
    return xasprintf("%.*s.%d-of-%d%s", (int)(extension - given), given, shard.index, shard.count,
                     extension);
}

static void add_scores_row(Buffer *csv, const NamedFile *frame, const Outcome *outcome)
{
    const Findings *found = &outcome->findings;
    const double numbers[] = {found->size.width, found->size.height, (double)found->polyps,
                              (double)found->area, found->score};
    g_autofree char *mask = xasprintf("%s%s", frame->name, MASK_OUTPUT->suffix);
    csv_text(csv, frame->path);
    csv_text(csv, outcome->failure ? NULL : mask);
    for (size_t i = 0; i < COUNT_OF(numbers); i++)
        csv_number(csv, outcome->failure ? NAN : numbers[i]);
    csv_text(csv, outcome->failure);
    csv_end_row(csv);
}

static bool save_scores(const char *path, const FileList *frames, const Outcome *outcomes,
                        Error *error)
{
    Buffer csv = {0};
    buffer_printf(&csv, "%s", SCORES_HEADER);
    for (size_t i = 0; i < frames->count; i++)
        add_scores_row(&csv, &frames->files[i], &outcomes[i]);
    bool ok = result_file_save(path, &csv, error);
    buffer_free(&csv);
    return ok;
}

typedef struct {
    size_t segmented, skipped, with_polyps, failed;
} Tally;

static Tally count_outcomes(const Worklist *list, const Outcome *outcomes)
{
    Tally tally = {.failed = list->unusable.count};
    for (const Outcome *outcome = outcomes; outcome < outcomes + list->frames.count; outcome++) {
        if (outcome->failure) {
            tally.failed++;
            continue;
        }
        tally.skipped += outcome->skipped;
        tally.segmented += !outcome->skipped;
        tally.with_polyps += outcome->findings.polyps > 0;
    }
    return tally;
}

static json_t *summary_json(const Batch *batch, const Order *order, const Outcome *outcomes,
                            Tally tally)
{
    const Worklist *list = batch->list;
    json_t *errors = json_array();
    for (size_t i = 0; i < list->unusable.count; i++)
        json_array_append_new(errors, json_text(list->unusable.messages[i]));
    for (size_t i = 0; i < list->frames.count; i++) {
        if (outcomes[i].failure)
            json_array_append_new(errors, json_text(outcomes[i].failure));
    }
    json_t *with_polyps =
        batch->model->has_masks ? json_integer((json_int_t)tally.with_polyps) : NULL;
    return json_pack(
        "{s:o, s:s, s:o, s:o?, s:I, s:I, s:o?, s:I, s:o}", "model", json_text(batch->model->name),
        "model_version", batch->model->version, "out", json_text(list->out), "scores",
        order->scores ? json_text(order->scores) : NULL, "segmented", (json_int_t)tally.segmented,
        "skipped", (json_int_t)tally.skipped, "with_polyps", with_polyps, "failed",
        (json_int_t)tally.failed, "errors", errors);
}

static int report(const Batch *batch, const Order *order, const Outcome *outcomes, bool json)
{
    const Worklist *list = batch->list;
    Tally tally = count_outcomes(list, outcomes);
    if (batch->model->has_masks)
        log_info("%zu segmented, %zu already done, %zu failed; %zu with polyps; masks are in %s",
                 tally.segmented, tally.skipped, tally.failed, tally.with_polyps, order->out);
    else
        log_info("%zu done, %zu already done, %zu failed; depth maps are in %s", tally.segmented,
                 tally.skipped, tally.failed, order->out);
    Error error;
    if (order->scores && !save_scores(order->scores, &list->frames, outcomes, &error))
        return report_error(&error);
    if (order->scores)
        log_info("scores are in %s", order->scores);
    if (json)
        report_json(summary_json(batch, order, outcomes, tally));
    return tally.failed > 0 ? EXIT_FAILED : EXIT_DONE;
}

/* Empty masks and scores would say that there is no polyp. */
static bool check_model(const Model *model, const Order *order, Error *error)
{
    if (model->has_masks || (order->wanted == WANT_DEPTH && !order->scores))
        return true;
    return failure(error, ERROR_USAGE,
                   "%s estimates depth alone, and finds no polyps: give --include depth, and no "
                   "other map or --scores",
                   model->name);
}

static int segment_list(const Worklist *list, const Order *order, SegmentOptions options,
                        const SharedOptions *shared)
{
    Error error;
    Device device;
    if (!options_open_device(shared, &device, &error))
        return report_error(&error);
    Model *model = catalog_open_to_run(shared->model, NULL, &error);
    if (!model)
        return report_error(&error);

    options.wanted = model->has_masks ? order->wanted : WANT_DEPTH_ALONE;
    Batch batch = {list, model, &device, options, .overwrite = order->overwrite};
    Outcome *outcomes = xcalloc(list->frames.count, sizeof *outcomes);
    bool ok = model_check_needs_no_maps(model, &error) && check_model(model, order, &error) &&
              batch_run(&batch, outcomes, &error);
    int code = ok ? report(&batch, order, outcomes, shared->json) : report_error(&error);
    for (size_t i = 0; i < list->frames.count; i++)
        free(outcomes[i].failure);
    free(outcomes);
    model_free(model);
    return code;
}

static int segment(const Order *order, SegmentOptions options, const SharedOptions *shared)
{
    Error error;
    if (order->scores && !result_file_check(order->scores, SCORES_HEADER, order->overwrite, &error))
        return report_error(&error);

    Worklist list;
    Problems problems = {0};
    bool ok = worklist_make(&list, order, &problems, &error);
    for (size_t i = 0; i < list.unusable.count; i++)
        log_error("%s", list.unusable.messages[i]);
    if (list.frames.others > 0)
        log_info("files passed over, as not named like pictures: %zu", list.frames.others);
    problems_report(&problems);

    int code = ok ? segment_list(&list, order, options, shared) : report_error(&error);
    worklist_free(&list);
    return code;
}

static int run(const Command *command, int argc, char **argv)
{
    Order order = {0};
    FrameArguments frame = FRAME_DEFAULTS;
    Words include = {0};
    const char *shard = "1/1", *scores = NULL, *points = NULL, *box = NULL;
    int format = 0;
    const Option options[] = {
        {"out", "DIR", "where the masks go, as <stem>.png", .text = &order.out, .required = true},
        {"format", "FORMAT", "png, the only one", .choice = &format, .choices = FORMATS},
        {"include", "MAPS", "also write any of depth,probability,overlay", .words = &include,
         .one_word = true},
        {"scores", "FILE.csv", "also write a row for each frame", .text = &scores},
        {"shard", "I/N", "do only every Nth frame; I counts from 0 or from 1", .text = &shard},
        {"overwrite", NULL, "redo everything, and replace files that polypd did not write",
         .flag = &order.overwrite},
        {"points", "[[X,Y,1],...]", "outline only the polyp clicked: 1 on it, 0 beside it",
         .text = &points},
        {"box", "X,Y,W,H", "outline only the polyp in this box", .text = &box},
        FRAME_OPTIONS(frame),
        {0},
    };
    SharedOptions shared;
    options_parse(command, argc, argv, options, &shared, &order.inputs);

    Error error;
    SegmentOptions each_frame = segment_options(frame);
    bool ok = shard_parse(shard, &order.shard, &error) &&
              parse_include(include, &order.wanted, &error) &&
              user_prompt_parse(points, box, &each_frame.prompt, &error);
    g_autofree char *own_scores = ok && scores ? scores_path(scores, order.shard) : NULL;
    order.scores = own_scores;
    int code = ok ? segment(&order, each_frame, &shared) : report_error(&error);
    free(order.inputs.items);
    free(include.items);
    return code;
}

const Command segment_command = {
    .name = "segment",
    .arguments = "INPUT... --out DIR",
    .summary = "Write a mask for each frame in some files and folders",
    .min_operands = 1,
    .max_operands = SIZE_MAX,
    .run = run,
};
