/* What this installation uses on this machine, and why not the alternatives. The report is built as
 * JSON, and the text is printed from that, so the two cannot disagree. */
#include <dnnl.h>
#include <libdeflate.h>
#include <microhttpd.h>
#include <omp.h>
#include <sodium.h>
#include <vips/vips.h>
#include <yaml.h>

#include "base/cores.h"
#include "base/json.h"
#include "base/memory.h"
#include "base/version.h"
#include "cli/commands.h"
#include "cli/self_check.h"
#include "inference/cpu/cpu.h"
#include "inference/cuda/loader.h"
#include "models/catalog.h"
#include "models/weight_file.h"

/* One of several ways to run. An unusable one has a reason, and so has any other not in use. */
static void add_choice(json_t *rows, const char *name, bool usable, const char *why_not)
{
    json_array_append_new(rows, json_pack("{s:s, s:b, s:b, s:s?}", "name", name, "usable", usable,
                                          "in_use", !why_not, "why_not", why_not));
}

static void add_card(json_t *rows, int index, const Device *in_use)
{
    g_autofree char *name = g_strdup_printf("cuda:%d", index);
    Device card;
    Error error;
    if (!device_move_to_card(&card, index, &error)) {
        add_choice(rows, name, false, error.message);
        return;
    }
    bool chosen = in_use->any_card || card.kernels == in_use->kernels;
    add_choice(rows, name, true, chosen ? NULL : "another device was chosen");
    json_object_set_new(json_array_get(rows, json_array_size(rows) - 1), "card",
                        json_text(device_kernels(&card)));
}

static json_t *describe_devices(const Device *in_use)
{
    json_t *rows = json_array();
    add_choice(rows, "cpu", true, device_is_card(in_use) ? "a card was chosen" : NULL);
    Error error;
    int cards = device_count_cards(&error);
    if (cards == 0)
        add_choice(rows, "cuda", false, error.message);
    for (int i = 0; i < cards; i++)
        add_card(rows, i, in_use);
    return rows;
}

static json_t *describe_kernels(const Device *device)
{
    CpuLevel levels[MAX_CPU_LEVELS];
    json_t *rows = json_array();
    const char *why_not = "POLYPD_KERNELS names others";
    if (device_is_card(device)) {
        add_choice(rows, device_kernels(device), true, NULL);
        why_not = "a card was chosen";
    }
    for (size_t i = 0, count = cpu_levels(levels); i < count; i++) {
        const char *name = levels[i].kernels->name;
        if (levels[i].missing) {
            g_autofree char *lack = g_strconcat("this processor lacks ", levels[i].missing, NULL);
            add_choice(rows, name, false, lack);
        } else if (levels[i].kernels == device->kernels) {
            add_choice(rows, name, true, NULL);
            why_not = "better ones are in use";
        } else {
            add_choice(rows, name, true, why_not);
        }
    }
    return rows;
}

static const char *why_not_precision(Precision precision, const Device *device, const Model *model)
{
    if (!model)
        return "there is no model to choose for";
    if (precision == model_precision(model, device))
        return NULL;
    if (device->precision != PRECISION_AUTO)
        return "--precision names another";
    if (precision < model_precision(model, device))
        return "a faster one keeps this model's Dice";
    if (!device_accelerates(device, precision))
        return "these kernels only emulate it, which is no faster";
    return isnan(model_dice_cost(model, precision))
               ? "its cost in Dice was never measured for this model"
               : "it costs this model too much Dice";
}

static json_t *describe_precisions(const Device *device, const Model *model)
{
    json_t *rows = json_array();
    for (Precision precision = PRECISION_FP32; precision_names[precision]; precision++) {
        bool usable = precision != PRECISION_INT8 || !device_is_card(device);
        add_choice(rows, precision_names[precision], usable,
                   usable ? why_not_precision(precision, device, model)
                          : "it runs only on the CPU");
    }
    return rows;
}

static json_t *describe_threads(const Device *device)
{
    return json_pack("{s:i, s:i, s:o}", "in_use", device->threads, "cores", omp_get_num_procs(),
                     "cpu_quota", json_real_or_null(cpu_quota()));
}

/* Where these cannot be read, the devices' rows say why. */
static void add_cuda_libraries(json_t *libraries)
{
    Error error;
    CudaVersions versions;
    const CudaPlugin *cuda = cuda_load(&error);
    if (cuda && cuda->read_versions(&versions, &error))
        json_object_update_new(libraries,
                               json_pack("{s:s, s:s, s:s, s:s}", "CUDA driver", versions.driver,
                                         "CUDA runtime", versions.runtime, "cuDNN", versions.cudnn,
                                         "cuBLASLt", versions.cublas));
}

/* As loaded, except libdeflate, which tells only the version that it was built against. */
static json_t *describe_libraries(void)
{
    const dnnl_version_t *dnnl = dnnl_version();
    json_t *onednn = json_sprintf("%d.%d.%d", dnnl->major, dnnl->minor, dnnl->patch);
    json_t *vips = json_sprintf("%d.%d.%d", vips_version(0), vips_version(1), vips_version(2));
    json_t *libraries = json_pack(
        "{s:o, s:o, s:s, s:s, s:s, s:s, s:s}", "oneDNN", onednn, "libvips", vips, "libmicrohttpd",
        MHD_get_version(), "jansson", jansson_version_str(), "libsodium", sodium_version_string(),
        "libyaml", yaml_get_version_string(), "libdeflate", LIBDEFLATE_VERSION_STRING);
    add_cuda_libraries(libraries);
    return libraries;
}

static json_t *describe_folders(const Catalog *catalog)
{
    json_t *folders = json_array();
    for (size_t i = 0; i < catalog->folder_count; i++)
        json_array_append_new(folders, json_text(catalog->folders[i]));
    return folders;
}

static json_t *describe_models(const Catalog *catalog, bool *healthy)
{
    json_t *rows = json_array();
    for (size_t i = 0; i < catalog->count; i++) {
        const CatalogEntry *entry = &catalog->entries[i];
        Error error;
        Model *model = weight_file_load(entry->path, &error);
        *healthy = *healthy && model;
        json_array_append_new(
            rows, json_pack("{s:o, s:o, s:s?, s:o?}", "name", json_text(entry->name), "path",
                            json_text(entry->path), "version", model ? model->version : NULL,
                            "problem", model ? NULL : json_text(error.message)));
        model_free(model);
    }
    return rows;
}

/* Without a model, the error already says why. */
static json_t *describe_self_check(const Model *model, const Device *device, Error *error,
                                   bool *healthy)
{
    Agreement check = {NAN, NAN};
    bool passed = model && self_check(model, device, &check, error);
    *healthy = *healthy && passed;
    return json_pack("{s:o?, s:b, s:o, s:o, s:o?}", "model", model ? json_text(model->name) : NULL,
                     "passed", passed, "deviation", json_real_or_null(check.deviation), "tolerance",
                     json_real_or_null(check.tolerance), "problem",
                     passed ? NULL : json_text(error->message));
}

static void print_choices(const char *title, const json_t *rows)
{
    printf("\n%s\n", title);
    for (size_t i = 0; i < json_array_size(rows); i++) {
        const json_t *row = json_array_get(rows, i);
        const char *why_not = text_of(row, "why_not"), *card = text_of(row, "card");
        printf("  %-14s %s%s%s%s\n", text_of(row, "name"), why_not ? "no: " : "",
               why_not ? why_not : "in use", card ? "; " : "", card ? card : "");
    }
}

static void print_threads(const json_t *threads)
{
    printf("\nThreads\n  %g in use, with %g cores and ", number_of(threads, "in_use"),
           number_of(threads, "cores"));
    if (number_of(threads, "cpu_quota") > 0)
        printf("a CPU quota of %g\n", number_of(threads, "cpu_quota"));
    else
        puts("no CPU quota");
}

static void print_libraries(json_t *libraries)
{
    puts("\nLibraries");
    const char *name;
    json_t *version;
    json_object_foreach(libraries, name, version)
        printf("  %-14s %s\n", name, json_string_value(version));
}

static void print_models(const json_t *folders, const json_t *rows)
{
    puts("\nModel folders");
    for (size_t i = 0; i < json_array_size(folders); i++)
        printf("  %s\n", json_string_value(json_array_get(folders, i)));
    if (json_array_size(folders) == 0)
        puts("  none: neither ../weights nor ../share/polypd/models lies beside the program");

    puts(json_array_size(rows) ? "\nModels" : "\nModels\n  none");
    for (size_t i = 0; i < json_array_size(rows); i++) {
        const json_t *row = json_array_get(rows, i);
        if (text_of(row, "problem"))
            printf("  %-14s BROKEN: %s\n", text_of(row, "name"), text_of(row, "problem"));
        else
            printf("  %-14s %s  %s\n", text_of(row, "name"), text_of(row, "version"),
                   text_of(row, "path"));
    }
}

static void print_self_check(const json_t *check)
{
    puts("\nSelf-check");
    if (text_of(check, "problem"))
        printf("  FAILED: %s\n", text_of(check, "problem"));
    else
        printf("  passed: %s is %.1g off the scalar references, and %g is tolerated\n",
               text_of(check, "model"), number_of(check, "deviation"),
               number_of(check, "tolerance"));
}

static void print_report(const json_t *report)
{
    printf("polypd %s\n", text_of(report, "version"));
    print_choices("Devices", json_object_get(report, "devices"));
    print_choices("Kernels", json_object_get(report, "kernels"));
    print_choices("Precisions", json_object_get(report, "precisions"));
    print_threads(json_object_get(report, "threads"));
    print_libraries(json_object_get(report, "libraries"));
    print_models(json_object_get(report, "model_folders"), json_object_get(report, "models"));
    print_self_check(json_object_get(report, "self_check"));
}

static int run(const Command *command, int argc, char **argv)
{
    SharedOptions shared;
    const char *models_dir = options_parse_models_dir(command, argc, argv, &shared);

    Device device;
    Catalog catalog;
    Error error;
    if (!options_open_device(&shared, &device, &error) ||
        !catalog_scan(&catalog, models_dir, &error))
        return report_error(&error);
    Model *model = catalog_open(shared.model, models_dir, &error);

    bool healthy = true;
    json_t *report = json_pack("{s:s}", "version", POLYPD_VERSION);
    json_object_set_new(report, "devices", describe_devices(&device));
    json_object_set_new(report, "kernels", describe_kernels(&device));
    json_object_set_new(report, "precisions", describe_precisions(&device, model));
    json_object_set_new(report, "threads", describe_threads(&device));
    json_object_set_new(report, "libraries", describe_libraries());
    json_object_set_new(report, "model_folders", describe_folders(&catalog));
    json_object_set_new(report, "models", describe_models(&catalog, &healthy));
    json_object_set_new(report, "self_check",
                        describe_self_check(model, &device, &error, &healthy));
    json_object_set_new(report, "healthy", json_boolean(healthy));
    model_free(model);
    catalog_free(&catalog);

    if (shared.json) {
        report_json(report);
    } else {
        print_report(report);
        json_decref(report);
    }
    return healthy ? EXIT_DONE : EXIT_FAILED;
}

const Command doctor_command = {
    .name = "doctor",
    .arguments = "[--models-dir DIR]",
    .summary = "Show what is in use and why, and check a model on this machine",
    .run = run,
};
