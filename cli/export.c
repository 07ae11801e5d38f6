#include <stdlib.h>
#include <strings.h>

#include "base/file.h"
#include "base/json.h"
#include "base/log.h"
#include "base/memory.h"
#include "cli/commands.h"
#include "inference/onnx/onnx.h"
#include "models/catalog.h"

/* An earlier export is replaced, so a slip of the hand must not be able to name a weight file. */
static bool check_destination(const char *path, Error *error)
{
    if (strcasecmp(path_extension(path), ".onnx") == 0)
        return true;
    return failure(error, ERROR_USAGE, "--out must end in .onnx, and '%s' does not", path);
}

/* Protocol Buffers end at 2 GiB. */
static bool check_size(const Model *model, Error *error)
{
    const size_t max_parameters = 500 * 1000 * 1000;
    return model_parameters(model) <= max_parameters ||
           failure(error, ERROR_TOO_LARGE,
                   "%s has %zu parameters, and an ONNX file holds at most %zu", model->name,
                   model_parameters(model), max_parameters);
}

/* The graph's name tells which weights an ONNX file came from. */
static bool write_onnx(const Model *model, const char *path, Error *error)
{
    char *title = xasprintf("%s-%s", model->architecture->name, model->version);
    Buffer file = {0};
    onnx_export(model_graph(model, 1), title, &file);
    bool ok = make_parent_directories(path, error) &&
              file_write(path, buffer_bytes(&file), WRITE_ATOMIC, error);
    buffer_free(&file);
    free(title);
    return ok;
}

static void report_export(const Model *model, const char *path, bool json)
{
    log_info("%s holds %s, version %s; its input is 'image' [N, 3, %d, %d], RGB in 0..1", path,
             model->name, model->version, model->input_size, model->input_size);
    if (json) {
        report_json(json_pack("{s:o, s:s, s:s, s:i}", "model", json_text(model->name), "version",
                              model->version, "arch", model->architecture->name, "input_size",
                              model->input_size));
    }
}

static int run(const Command *command, int argc, char **argv)
{
    const char *out = NULL;
    const Option options[] = {
        {"out", "FILE.onnx", "the file to write", .text = &out, .required = true},
        {0},
    };
    SharedOptions shared;
    Words operands = {0};
    options_parse(command, argc, argv, options, &shared, &operands);
    const char *name = operands.items[0];
    free(operands.items);

    Error error;
    Model *model = check_destination(out, &error) ? catalog_open_to_run(name, NULL, &error) : NULL;
    if (!model)
        return report_error(&error);
    bool ok = check_size(model, &error) && write_onnx(model, out, &error);
    if (ok)
        report_export(model, out, shared.json);
    model_free(model);
    return ok ? EXIT_DONE : report_error(&error);
}

const Command export_command = {
    .name = "export",
    .arguments = "MODEL --out FILE.onnx",
    .summary = "Write a model as ONNX, for other runtimes",
    .min_operands = 1,
    .max_operands = 1,
    .unused = UNUSED_ALL,
    .run = run,
};
