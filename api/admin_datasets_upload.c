/* PUT /admin/datasets/{name}: unpack, open, read every file, and only then rename into place. */
#include "api/admin_datasets.h"

#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "api/api.h"
#include "api/fields.h"
#include "base/clock.h"
#include "base/file.h"
#include "base/json.h"
#include "base/numbers.h"
#include "datasets/archive.h"
#include "datasets/inspection.h"
#include "datasets/layout.h"
#include "datasets/manifest.h"

enum {
    MAX_ENTRIES = 500 * 1000,
    MAX_WARNINGS_KEPT = 100,
    PROBLEMS_IN_DETAIL = 3,
};

typedef struct {
    Api *api;
    const Request *request;
    Choices choices;
    bool unlabelled;
    const char *destination;

    const char *unpacked; /* in the scratch folder */
    const char *root;     /* of the data set, in or below that */
    size_t bytes;
    Dataset dataset;
    Inspection inspection;
    Problems problems;
    Arena arena;
} Arrival;

static bool read_options(Arrival *arrival, Error *error)
{
    enum {
        LABEL,
        FOREGROUND,
        UNLABELLED,
        FIELD_COUNT
    };
    static const Field fields[FIELD_COUNT + 1] = {
        [LABEL] = {"label", FIELD_LIST},
        [FOREGROUND] = {"foreground", FIELD_WORD},
        [UNLABELLED] = {"unlabelled", FIELD_WORD},
    };
    Bytes values[FIELD_COUNT] = {0};
    if (!fields_read(arrival->request, fields, values, &arrival->arena, error))
        return false;
    Choices choices = {(const char *)values[LABEL].data, (const char *)values[FOREGROUND].data};
    const char *unlabelled = (const char *)values[UNLABELLED].data;
    arrival->choices = choices;
    arrival->unlabelled = unlabelled && strcasecmp(unlabelled, "true") == 0;

    if (unlabelled && !arrival->unlabelled && strcasecmp(unlabelled, "false") != 0)
        return failure(error, ERROR_USAGE, "unlabelled must be true or false");
    if (choices.labels && !g_utf8_validate(choices.labels, -1, NULL))
        return failure(error, ERROR_USAGE, "label must be UTF-8");
    return !choices.foreground || foreground_parse(choices.foreground, &(Foreground){0}, error);
}

static bool check_name_is_free(const Arrival *arrival, Error *error)
{
    return !file_exists(arrival->destination) ||
           failure(error, ERROR_CONFLICT,
                   "there is a data set called %s: delete it first, or choose another name",
                   arrival->request->subject);
}

/* All that the head decides. */
static bool admit(Arrival *arrival, Error *error)
{
    const char *name = arrival->request->subject;
    arrival->destination = arena_adopt(
        &arrival->arena, g_build_filename(arrival->api->admin.dir.datasets, name, NULL));
    return stored_name_check("data set", name, error) && read_options(arrival, error) &&
           check_name_is_free(arrival, error);
}

bool receive_dataset(void *context, const Request *request, UploadTerms *terms, Error *error)
{
    Api *api = context;
    *terms = (UploadTerms){api->admin.dir.scratch, api->settings.max_dataset, "--max-dataset"};
    Arrival arrival = {api, request};
    bool ok = admit(&arrival, error);
    arena_free(&arrival.arena);
    return ok;
}

/* The error is logged, and so must not have the path, part of which is the caller's. */
static bool write_manifest(const Arrival *arrival, json_t *findings, Error *error)
{
    if (manifest_write(arrival->root, arrival->choices, findings, error))
        return true;
    return failure(error, error->kind, "cannot store the data set%s",
                   error->kind == ERROR_NO_SPACE ? ": the disk is full" : "");
}

static bool unpack(Arrival *arrival, Error *error)
{
    const Request *request = arrival->request;
    UnpackLimits limits = {arrival->api->settings.max_dataset, MAX_ENTRIES, request->abandoned};
    arrival->unpacked =
        arena_adopt(&arrival->arena, data_dir_scratch_path(&arrival->api->admin.dir));
    if (!archive_unpack(request->file, arrival->unpacked, limits, &arrival->bytes,
                        &arrival->problems, error))
        return false;
    arrival->root = folder_unwrap(arrival->unpacked, &arrival->arena);
    return write_manifest(arrival, NULL, error);
}

/* Files are read even if some are unpaired, so that one attempt names every bad one. Half of the
 * cores are left to inference. */
static bool inspect(Arrival *arrival, Error *error)
{
    const Api *api = arrival->api;
    Dataset *dataset = &arrival->dataset;
    Problems *problems = &arrival->problems;
    DatasetOptions reading = {.unlabelled = arrival->unlabelled};
    size_t earlier = problems->count;
    if (!dataset_open(dataset, arrival->root, &reading, problems, error) &&
        problems->count == earlier)
        problems_add(problems, "%s", error->message);

    InspectionOptions options = {min_size(api->max_pixels, DEFAULT_MAX_PIXELS),
                                 max_int(api->settings.device.threads / 2, 1),
                                 arrival->request->abandoned};
    return dataset_inspect(dataset, options, &arrival->inspection, problems, error);
}

/* With paths as they are in the archive. */
static json_t *quote(const Arrival *arrival, const char *message)
{
    g_autoptr(GString) text = g_string_new(message);
    g_autofree char *prefix = xasprintf("%s/", arrival->unpacked);
    g_string_replace(text, prefix, "", 0);
    g_string_replace(text, arrival->unpacked, "the archive", 0);
    return json_text(text->str);
}

static json_t *describe_counts(const Inspection *inspection)
{
    return json_pack("{sI sI sI sI}", "frames", (json_int_t)inspection->frames, "pairs",
                     (json_int_t)inspection->pairs, "polyp_free",
                     (json_int_t)inspection->polyp_free, "depth_maps",
                     (json_int_t)inspection->depth_maps);
}

static void refuse(const Arrival *arrival, Response *response)
{
    const Problems *problems = &arrival->problems;
    json_t *list = json_array(), *members = describe_counts(&arrival->inspection);
    Buffer first = {0};
    for (size_t i = 0; i < problems->count; i++) {
        json_t *message = quote(arrival, problems->messages[i]);
        if (i < PROBLEMS_IN_DETAIL)
            buffer_printf(&first, "%s%s", i ? "; " : "", json_string_value(message));
        json_array_append_new(list, message);
    }
    if (problems->count > PROBLEMS_IN_DETAIL)
        buffer_printf(&first, "; and %zu more", problems->count - PROBLEMS_IN_DETAIL);
    json_object_set_new(members, "problems", list);
    response_problem(response, HTTP_UNPROCESSABLE, "nothing was stored: %s", (char *)first.data);
    response_extend(response, members);
    buffer_free(&first);
}

static json_t *describe_findings(const Arrival *arrival)
{
    const Warnings *general = &arrival->dataset.warnings;
    const Problems *of_masks = &arrival->inspection.warnings;
    json_t *warnings = json_array(), *findings = describe_counts(&arrival->inspection);
    for (int i = 0; i < general->count; i++)
        json_array_append_new(warnings, json_text(general->messages[i]));
    for (size_t i = 0; i < min_size(of_masks->count, MAX_WARNINGS_KEPT); i++)
        json_array_append_new(warnings, quote(arrival, of_masks->messages[i]));
    if (of_masks->count > MAX_WARNINGS_KEPT)
        json_array_append_new(warnings, json_sprintf("and %zu more about masks",
                                                     of_masks->count - MAX_WARNINGS_KEPT));
    json_object_update_new(findings,
                           json_pack("{ss sI ss so}", "format", arrival->dataset.format, "bytes",
                                     (json_int_t)arrival->bytes, "created",
                                     timestamp_of(time(NULL)).text, "warnings", warnings));
    return findings;
}

/* The files reach the disk before their name does: in one call, where one each would take minutes.
 * The archive goes first, so that it need not be written out too. */
static bool store(const Arrival *arrival, Error *error)
{
    Admin *admin = &arrival->api->admin;
    json_auto_t *findings = describe_findings(arrival);
    if (truncate(arrival->request->file, 0) != 0)
        return failure_errno(error, "cannot store the data set");
    if (!write_manifest(arrival, findings, error))
        return false;
    int shelf = open(admin->dir.datasets, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    bool ok =
        (shelf >= 0 && syncfs(shelf) == 0) || failure_errno(error, "cannot store the data set");

    pthread_mutex_lock(&admin->changes);
    ok = ok && check_name_is_free(arrival, error) &&
         ((rename(arrival->root, arrival->destination) == 0 && fsync(shelf) == 0) ||
          failure_errno(error, "cannot store the data set"));
    pthread_mutex_unlock(&admin->changes);
    if (shelf >= 0)
        close(shelf);
    return ok;
}

static bool answer(const Arrival *arrival, Response *response, Error *error)
{
    if (arrival->problems.count > 0) {
        refuse(arrival, response);
        return true;
    }
    if (!store(arrival, error))
        return false;
    response->status = HTTP_CREATED;
    response_header(response, "Location", "/admin/datasets/%s", arrival->request->subject);
    return get_dataset(arrival->api, arrival->request, response, error);
}

bool put_dataset(void *api, const Request *request, Response *response, Error *error)
{
    Arrival arrival = {api, request};
    bool ok = admit(&arrival, error) && unpack(&arrival, error) && inspect(&arrival, error) &&
              answer(&arrival, response, error);
    if (arrival.unpacked)
        remove_tree(arrival.unpacked, &(Error){0}); /* or else at the next start */
    dataset_free(&arrival.dataset);
    problems_free(&arrival.inspection.warnings);
    problems_free(&arrival.problems);
    arena_free(&arrival.arena);
    return ok;
}
