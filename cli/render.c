/* polypd render: a synthetic data set. */
#include "datasets/render/render.h"
#include "base/clock.h"
#include "base/log.h"
#include "cli/commands.h"
#include "cli/progress.h"
#include "datasets/render/folder.h"

enum {
    DEFAULT_SIZE = 256
};

static void show_progress(void *context, size_t done, size_t total)
{
    Progress *progress = context;
    progress->total = total;
    progress_update(progress, done, NULL);
}

static void report(const RenderJob *job, size_t rendered, double seconds, bool as_json)
{
    if (as_json)
        report_json(json_pack("{s:i, s:I, s:i, s:i, s:f}", "frames", job->count, "rendered",
                              (json_int_t)rendered, "size", job->size, "depth_full_scale_mm",
                              RENDER_FULL_SCALE_MM, "seconds", seconds));
    else
        log_info("rendered %zu in %.1f s; %s holds %d", rendered, seconds, job->folder, job->count);
}

static int run(const Command *command, int argc, char **argv)
{
    RenderJob job = {.size = DEFAULT_SIZE, .on_progress = show_progress};
    const Option options[] = {
        {"count", "N", "how many frames", .integer = &job.count, .min = 1, .max = RENDER_MAX_COUNT},
        {"out", "DIR", "a new or empty folder, or one that this command left unfinished",
         .text = &job.folder, .required = true},
        {"seed", "N", "each seed gives other frames (default: 0)", .seed = &job.seed},
        {"size", "N", "a frame's width and height (default: 256)", .integer = &job.size,
         .min = RENDER_MIN_SIZE, .max = RENDER_MAX_SIZE},
        {"scope", "KIND", "white-light (the default) or narrow-band", .choice = &job.scope,
         .choices = scope_names},
        {0},
    };
    SharedOptions shared;
    options_parse(command, argc, argv, options, &shared, NULL);
    if (job.count == 0) {
        log_error("--count is required");
        return EXIT_USAGE;
    }

    Progress progress = progress_start("rendering", 0, job.count);
    job.threads = shared.threads;
    job.context = &progress;
    Error error;
    size_t rendered;
    bool ok = render_folder(&job, &rendered, &error);
    progress_clear(&progress);
    if (!ok)
        return report_error(&error);
    report(&job, rendered, clock_seconds() - progress.started, shared.json);
    return EXIT_DONE;
}

const Command render_command = {
    .name = "render",
    .arguments = "--count N --out DIR",
    .summary = "Make a synthetic data set of frames, masks and depth",
    .unused = UNUSED_MODEL | UNUSED_DEVICE,
    .run = run,
};
