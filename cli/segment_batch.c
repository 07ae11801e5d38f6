#include "cli/segment_batch.h"

#include <glib.h>
#include <pthread.h>

#include "base/file.h"
#include "base/log.h"
#include "base/threads.h"
#include "base/version.h"
#include "cli/progress.h"

typedef struct {
    const Batch *batch;
    Segmenter *segmenter;
    Outcome *outcomes;

    pthread_mutex_t lock; /* over standard error and the count */
    Progress progress;
    size_t done;
} Work;

/* A hash, since the line of settings is short. */
static char *describe_prompt(const UserPrompt *prompt)
{
    if (!user_prompt_is_given(prompt))
        return xstrdup("");
    Buffer text = {0};
    Rect box = prompt->box;
    buffer_printf(&text, "%d,%d,%d,%d", box.x, box.y, box.width, box.height);
    for (const UserClick *click = prompt->clicks; click < prompt->clicks + prompt->click_count;
         click++)
        buffer_printf(&text, " %d,%d,%d", click->pixel.x, click->pixel.y, click->positive);
    g_autofree char *hash = g_compute_checksum_for_data(G_CHECKSUM_SHA256, text.data, text.size);
    buffer_free(&text);
    return xasprintf(" prompt=%.16s", hash);
}

/* All that an output depends on, besides its frame. */
static char *describe_settings(const Batch *batch)
{
    const SegmentOptions *options = &batch->options;
    g_autofree char *prompt = describe_prompt(&options->prompt);
    return xasprintf("model=%s polypd=%s precision=%s threshold=%.9g min_area=%zu crop=%s%s",
                     batch->model->version, POLYPD_VERSION,
                     precision_names[batch->device->precision], options->threshold,
                     options->min_area, crop_names[options->crop], prompt);
}

/* The plan has looked for other people's files, but a mask may be corrected during a long run. */
static bool inspect_outputs(const Batch *batch, const NamedFile *frame, const Origin *origin,
                            Outcome *outcome, Error *error)
{
    bool finished = true;
    for (const OutputKind *kind = output_kinds; kind < output_kinds + OUTPUT_KINDS; kind++) {
        if (!output_is_wanted(kind, batch->options.wanted))
            continue;
        g_autofree char *path = output_path(batch->list->out, frame->name, kind);
        OutputState state = output_inspect(path, origin, &outcome->findings);
        if (state == OUTPUT_FOREIGN)
            return failure(error, ERROR_CONFLICT, "%s was changed during this run, and is kept",
                           path);
        if (state == OUTPUT_TAKEN)
            return failure(error, ERROR_CONFLICT,
                           "%s was made from another frame, and is kept: choose another --out, or "
                           "pass --overwrite",
                           path);
        finished &= state == OUTPUT_CURRENT;
    }
    outcome->skipped = finished;
    return true;
}

static bool write_outputs(const Batch *batch, const NamedFile *frame, const Segmentation *result,
                          const Origin *origin, Error *error)
{
    for (const OutputKind *kind = output_kinds; kind < output_kinds + OUTPUT_KINDS; kind++) {
        if (!output_is_wanted(kind, batch->options.wanted))
            continue;
        g_autofree char *path = output_path(batch->list->out, frame->name, kind);
        if (!output_write(path, kind, result, origin, error))
            return false;
    }
    return true;
}

static bool segment_file(Work *work, const NamedFile *frame, Bytes file, Outcome *outcome,
                         Warnings *warnings, Error *error)
{
    const Batch *batch = work->batch;
    g_autofree char *settings = describe_settings(batch);
    Origin origin = origin_of(settings, frame->path, file);
    if (!batch->overwrite && !inspect_outputs(batch, frame, &origin, outcome, error))
        return failure_within(error, "%s", frame->path);
    if (outcome->skipped)
        return true;

    Segmentation result;
    bool ok = segmenter_run(work->segmenter, file, &batch->options, &result, error) &&
              write_outputs(batch, frame, &result, &origin, error);
    outcome->findings = findings_of(&result);
    *warnings = result.warnings;
    segmentation_free(&result);
    return ok || failure_within(error, "%s", frame->path);
}

static void announce(Work *work, const char *path, const Outcome *outcome, const Warnings *warnings)
{
    pthread_mutex_lock(&work->lock);
    if (outcome->failure || warnings->count > 0)
        progress_clear(&work->progress);
    if (outcome->failure)
        log_error("%s", outcome->failure);
    for (int i = 0; i < warnings->count; i++)
        log_warning("%s: %s", path, warnings->messages[i]);

    /* Skipping is quick, and would make the time left look shorter than it is. */
    work->progress.first += outcome->skipped;
    progress_update(&work->progress, ++work->done, NULL);
    pthread_mutex_unlock(&work->lock);
}

static void segment_frame(void *context, size_t index, int thread)
{
    (void)thread;
    Work *work = context;
    const NamedFile *frame = &work->batch->list->frames.files[index];
    Outcome *outcome = &work->outcomes[index];

    Buffer file = {0};
    Warnings warnings = {0};
    Error error;
    if (!segmenter_check(work->segmenter, &error))
        return;
    if (!file_read(frame->path, MAX_PICTURE_BYTES, &file, &error) ||
        !segment_file(work, frame, buffer_bytes(&file), outcome, &warnings, &error))
        outcome->failure = xstrdup(error.message);
    buffer_free(&file);
    if (segmenter_check(work->segmenter, &error)) /* a failed card is reported once, at the end */
        announce(work, frame->path, outcome, &warnings);
}

bool batch_run(const Batch *batch, Outcome *outcomes, Error *error)
{
    size_t count = batch->list->frames.count;
    Segmenter *segmenter =
        user_prompt_is_given(&batch->options.prompt)
            ? segmenter_for_prompted_list(batch->model, batch->device, count, error)
            : segmenter_for_list(batch->model, batch->device, count, error);
    if (!segmenter)
        return false;
    Work work = {batch, segmenter, outcomes, PTHREAD_MUTEX_INITIALIZER};

    bool ok = !(batch->options.wanted & WANT_DEPTH) || segmenter_has_depth(segmenter) ||
              failure(error, ERROR_USAGE, "--include: %s gives no depth", batch->model->name);
    ok = ok && make_directories(batch->list->out, error);
    if (ok) {
        work.progress = progress_start("segmenting", 0, count);
        parallel_for(segmenter_callers(segmenter), count, segment_frame, &work);
        progress_clear(&work.progress);
        ok = segmenter_check(segmenter, error);
    }
    segmenter_free(segmenter);
    return ok;
}
