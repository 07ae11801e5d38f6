#include "api/job_command.h"

#include "api/admin_models.h"
#include "api/job_kinds.h"
#include "base/file.h"
#include "base/json.h"
#include "base/memory.h"
#include "jobs/child.h"
#include "server/bytes.h"

#define RECIPE_FILE JOB_PASSING_FILE "recipe"

static char *locate_dataset(const Api *api, const char *name, Error *error)
{
    g_autofree char *path = xasprintf("%s/%s", api->admin.dir.datasets, name);
    if (is_directory(path))
        return g_steal_pointer(&path);
    error_set(error, ERROR_NOT_FOUND, "there is no data set '%s'", name);
    return NULL;
}

static char *locate_model(Api *api, const char *name, Error *error)
{
    ServedModel *served = model_set_take(&api->models, name, error);
    char *path = served && served_model_check_file(served, error) ? xstrdup(served->path) : NULL;
    served_model_release(served);
    return path;
}

static char *write_recipe(const char *text, const char *folder, Error *error)
{
    g_autofree char *path = xasprintf("%s/" RECIPE_FILE, folder);
    return file_write(path, bytes_of(text), WRITE_ATOMIC, error) ? xstrdup(RECIPE_FILE) : NULL;
}

static char *resolve(Api *api, const json_t *step, const char *folder, Error *error)
{
    if (text_of(step, "dataset"))
        return locate_dataset(api, text_of(step, "dataset"), error);
    if (text_of(step, "model"))
        return locate_model(api, text_of(step, "model"), error);
    if (text_of(step, "recipe"))
        return write_recipe(text_of(step, "recipe"), folder, error);
    return xstrdup(text_of(step, "value"));
}

/* In one word, so that no value can pass for an option. */
static void add_argument(GStrvBuilder *words, const char *option, const char *value)
{
    g_autofree char *word = option ? xasprintf("--%s=%s", option, value) : xstrdup(value);
    g_strv_builder_add(words, word);
}

char **job_command(Api *api, const Job *job, const char *folder, Error *error)
{
    const JobKind *kind = job_kind_of(job->request, error);
    if (!kind)
        return NULL;
    g_autoptr(GStrvBuilder) words = g_strv_builder_new();
    g_autofree char *threads = xasprintf("%d", api->settings.device.threads);
    g_strv_builder_add(words, kind->name);
    add_argument(words, "threads", threads); /* the job's own come later, and win */
    add_argument(words, "device", api->settings.job_device);
    if (kind->runs_as_served)
        add_argument(words, "precision", precision_names[api->settings.device.precision]);

    for (size_t i = 0; i < json_array_size(job->plan); i++) {
        const json_t *step = json_array_get(job->plan, i);
        g_autofree char *value = resolve(api, step, folder, error);
        if (!value)
            return NULL;
        add_argument(words, text_of(step, "option"), value);
    }
    g_strv_builder_addv(words, (const char **)kind->outputs);
    g_strv_builder_add(words, "--json");
    return g_strv_builder_end(words);
}

/* The command speaks of "--epochs" and of a file, where the caller wrote "epochs" and "recipe". */
static void speak_of_fields(Error *error)
{
    g_autoptr(GRegex) foreign =
        g_regex_new("(?<=^| )--(?=[a-z])|\\Q" JOB_PASSING_FILE "\\E(?=recipe)", 0, 0, NULL);
    g_autofree char *valid = g_utf8_make_valid(error->message, -1);
    g_autofree char *plain = g_regex_replace_literal(foreign, valid, -1, 0, "", 0, NULL);
    error_set(error, error->kind, "%s", plain);
}

static bool ask_command(Api *api, const Job *job, const char *folder, Error *error)
{
    g_auto(GStrv) command = job_command(api, job, folder, error);
    if (!command)
        return false;
    json_auto_t *verdict = child_ask(CHILD_CHECKS, command, folder, error);
    if (!verdict) {
        speak_of_fields(error);
        return false;
    }
    size_t memory = (size_t)number_of(verdict, "memory"), limit = api->settings.max_job_memory;
    return memory <= limit ||
           failure(
               error, ERROR_TOO_LARGE,
               "the job would take about %zu MiB of memory, and the limit is %zu MiB "
               "(--max-job-memory); lower the recipe's batch or input_size, or use fewer frames",
               memory >> 20, limit >> 20);
}

bool job_check(Api *api, const Job *job, Error *error)
{
    const char *name = text_of(job->request, "name");
    if (name && !(stored_model_check_name(api, name, error) &&
                  admin_check_model_unused(&api->admin, name, error)))
        return false;
    g_autofree char *folder = data_dir_scratch_path(&api->admin.dir);
    bool ok = make_directories(folder, error) && ask_command(api, job, folder, error);
    remove_tree(folder, &(Error){0});
    return ok;
}
