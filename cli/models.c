#include <stdio.h>

#include "base/json.h"
#include "base/log.h"
#include "cli/commands.h"
#include "models/catalog.h"
#include "models/weight_file.h"

static json_t *describe_model(const CatalogEntry *entry, bool is_default, Error *error)
{
    Model *model = weight_file_load(entry->path, error);
    if (!model)
        return NULL;
    json_t *row = json_pack("{s:s, s:s, s:s, s:I, s:i, s:b}", "name", entry->name, "version",
                            model->version, "arch", model->architecture->name, "parameters",
                            (json_int_t)model_parameters(model), "input_size", model->input_size,
                            "default", is_default);
    model_free(model);
    if (!row)
        error_set(error, ERROR_INVALID, "%s: its name is not UTF-8", entry->path);
    return row;
}

/* A file that does not load is named, and costs only its own row. */
static json_t *describe_models(const Catalog *catalog)
{
    Error error;
    const CatalogEntry *default_entry = catalog_find(catalog, NULL, &error);
    json_t *rows = json_array();
    for (size_t i = 0; i < catalog->count; i++) {
        const CatalogEntry *entry = &catalog->entries[i];
        json_t *row = describe_model(entry, entry == default_entry, &error);
        if (row)
            json_array_append_new(rows, row);
        else
            log_error("%s", error.message);
    }
    return rows;
}

static json_t *describe_architectures(void)
{
    json_t *rows = json_array();
    for (size_t i = 0; architectures[i]; i++) {
        const Architecture *architecture = architectures[i];
        Model *model =
            model_create_blank(architecture, architecture->input_size, PUBLISHED_OPTIONS);
        json_array_append_new(
            rows, json_pack("{s:s, s:I, s:f, s:i, s:s?, s:s}", "name", architecture->name,
                            "parameters", (json_int_t)model_parameters(model), "gmac",
                            model_gmac(model), "input_size", model->input_size, "trunk",
                            architecture->trunk, "summary", architecture->summary));
        model_free(model);
    }
    return rows;
}

static void print_models(const json_t *rows)
{
    if (json_array_size(rows) == 0) {
        puts("No model is installed.");
        return;
    }
    printf("%-20s %10s %6s  %-12s  %s\n", "MODEL", "PARAMETERS", "INPUT", "VERSION",
           "ARCHITECTURE");
    for (size_t i = 0; i < json_array_size(rows); i++) {
        const json_t *row = json_array_get(rows, i);
        printf("%-20s %10.0f %6.0f  %-12s  %s%s\n", text_of(row, "name"),
               number_of(row, "parameters"), number_of(row, "input_size"), text_of(row, "version"),
               text_of(row, "arch"),
               json_is_true(json_object_get(row, "default")) ? "  (the default model)" : "");
    }
}

static void print_architectures(const json_t *rows)
{
    printf("%-20s %10s %6s  %12s\n", "ARCHITECTURE", "PARAMETERS", "INPUT", "GMAC A FRAME");
    for (size_t i = 0; i < json_array_size(rows); i++) {
        const json_t *row = json_array_get(rows, i);
        printf("%-20s %10.0f %6.0f  %12.3f  %s\n", text_of(row, "name"),
               number_of(row, "parameters"), number_of(row, "input_size"), number_of(row, "gmac"),
               text_of(row, "summary"));
    }
}

static int run(const Command *command, int argc, char **argv)
{
    SharedOptions shared;
    const char *models_dir = options_parse_models_dir(command, argc, argv, &shared);

    Catalog catalog;
    Error error;
    if (!catalog_scan(&catalog, models_dir, &error))
        return report_error(&error);
    json_t *models = describe_models(&catalog), *designs = describe_architectures();
    bool all_loaded = json_array_size(models) == catalog.count;
    catalog_free(&catalog);

    json_t *result = json_pack("{s:o, s:o}", "models", models, "architectures", designs);
    if (shared.json) {
        report_json(result);
    } else {
        print_models(models);
        putchar('\n');
        print_architectures(designs);
        json_decref(result);
    }
    return all_loaded ? EXIT_DONE : EXIT_FAILED;
}

const Command models_command = {
    .name = "models",
    .arguments = "[--models-dir DIR]",
    .summary = "List the installed models, and the architectures that can be trained",
    .unused = UNUSED_ALL,
    .run = run,
};
