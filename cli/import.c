#include "models/import.h"

#include <stdlib.h>
#include <string.h>

#include "base/file.h"
#include "base/log.h"
#include "cli/commands.h"
#include "models/options.h"
#include "models/weight_file.h"

static bool file_holds(const char *path, const Model *model)
{
    Error ignored;
    Model *existing = weight_file_load(path, &ignored);
    if (!existing)
        return false;
    bool same = strcmp(existing->version, model->version) == 0;
    model_free(existing);
    return same;
}

/* Importing twice is harmless, but any other file may be hours of someone's training. */
static bool save_new(Model *model, const char *path, Error *error)
{
    if (!file_exists(path))
        return make_parent_directories(path, error) && weight_file_save(model, path, error);
    weight_file_version(model, model->version);
    if (file_holds(path, model))
        return true;
    return failure(error, ERROR_CONFLICT,
                   "%s exists and is not this model; remove it, or choose another --out", path);
}

static void report_model(const Model *model, const char *path, bool json)
{
    const Architecture *architecture = model->architecture;
    const char *advice = import_is_whole(architecture)
                             ? ""
                             : "; only its trunk is trained, so `polypd train --from` is next";
    log_info("%s holds %s, version %s%s", path, architecture->name, model->version, advice);
    if (json) {
        report_json(json_pack("{s:s, s:s, s:s, s:I}", "version", model->version, "arch",
                              architecture->name, "trunk", architecture->trunk, "parameters",
                              (json_int_t)model_parameters(model)));
    }
}

static int run(const Command *command, int argc, char **argv)
{
    const char *arch = NULL, *out = NULL;
    uint64_t seed = 0;
    ModelOptions choices = PUBLISHED_OPTIONS;
    int order = choices.gpm_order;
    const Option options[] = {
        {"arch", "A", "the architecture; see `polypd models`", .text = &arch, .required = true},
        {"out", "FILE", "the weight file to create", .text = &out, .required = true},
        {"seed", "N", "for the weights outside the trunk (default 0)", .seed = &seed},
        {"width", "W",
         "of a checkpoint that is narrower or wider than the published one (default 1)",
         .number = &choices.width, .min = 0, .max = MAX_WIDTH},
        {"gpm-order", "ORDER", "of a -gpm model: deepest-first (default) or shallowest-first",
         .choice = &order, .choices = gpm_order_names},
        {0},
    };
    SharedOptions shared;
    Words operands = {0};
    options_parse(command, argc, argv, options, &shared, &operands);
    const char *checkpoint = operands.items[0];
    free(operands.items);
    choices.gpm_order = order;

    Error error;
    const Architecture *architecture = architecture_find(arch, &error);
    Model *model =
        architecture ? import_model(checkpoint, architecture, choices, seed, &error) : NULL;
    if (!model)
        return report_error(&error);
    bool ok = save_new(model, out, &error);
    if (ok)
        report_model(model, out, shared.json);
    model_free(model);
    return ok ? EXIT_DONE : report_error(&error);
}

const Command import_command = {
    .name = "import",
    .arguments = "CHECKPOINT --arch A --out FILE",
    .summary = "Start a model from weights that were published elsewhere",
    .min_operands = 1,
    .max_operands = 1,
    .unused = UNUSED_ALL,
    .run = run,
};
