#include "training/checkpoint.h"

#include <glib.h>
#include <math.h>
#include <string.h>

#include "base/arena.h"
#include "base/buffer.h"
#include "base/json.h"
#include "models/safetensors.h"

#define FORMAT_KEY "polypd_checkpoint"
#define FORMAT_VERSION "1"

static char *show_value(const json_t *value)
{
    if (!value || json_is_null(value))
        return xstrdup("none");
    return json_dumps(value, JSON_ENCODE_ANY | JSON_REAL_PRECISION(12));
}

/* Only what the earlier run recorded is compared, so that a run outlives a release that adds keys.
 */
static void list_differences(const char *name, const json_t *earlier, const json_t *now,
                             Buffer *list)
{
    if (json_is_object(earlier) && json_is_object(now)) {
        const char *key;
        json_t *value;
        json_object_foreach((json_t *)earlier, key, value)
        {
            g_autofree char *inner = g_strconcat(name, *name ? "." : "", key, NULL);
            list_differences(inner, value, json_object_get(now, key), list);
        }
    } else if (!json_equal(earlier, now)) {
        char *was = show_value(earlier), *is = show_value(now);
        buffer_printf(list, "%s%s was %s and is now %s", list->size ? "; " : "", name, was,
                      now ? is : "unknown to this release");
        free(was);
        free(is);
    }
}

bool run_matches(const json_t *earlier, const json_t *now, Error *error)
{
    Buffer list = {0};
    list_differences("", earlier, now, &list);
    bool matches = list.size == 0 || failure(error, ERROR_CONFLICT, "%s", (char *)list.data);
    buffer_free(&list);
    return matches;
}

static char *tally_to_text(const Tally *tally)
{
    json_t *object = json_pack(
        "{si sf sf sf sf so so si}", "steps", tally->steps, "seconds", tally->seconds, "loss_sum",
        tally->loss_sum, "mask_sum", tally->mask_sum, "depth_sum", tally->depth_sum, "start_dice",
        json_real_or_null(tally->start_score), "best_dice", json_real_or_null(tally->best_score),
        "best_epoch", tally->best_epoch);
    const Plateau *plateau = &tally->plateau;
    json_object_set_new(object, "plateau",
                        json_pack("{si si si sb}", "improved_epoch", plateau->improved_epoch,
                                  "cuts", plateau->cuts, "cut_epoch", plateau->cut_epoch,
                                  "given_up", plateau->given_up));
    char *text = json_dumps(object, JSON_COMPACT);
    json_decref(object);
    return text;
}

static bool tally_from_json(Tally *tally, json_t *object)
{
    tally->start_score = number_or_nan(json_object_get(object, "start_dice"));
    tally->best_score = number_or_nan(json_object_get(object, "best_dice"));
    Plateau *plateau = &tally->plateau; /* which older checkpoints lack */
    return json_unpack(object, "{s?{si si si sb}}", "plateau", "improved_epoch",
                       &plateau->improved_epoch, "cuts", &plateau->cuts, "cut_epoch",
                       &plateau->cut_epoch, "given_up", &plateau->given_up) == 0 &&
           json_unpack(object, "{si sF sF sF sF si}", "steps", &tally->steps, "seconds",
                       &tally->seconds, "loss_sum", &tally->loss_sum, "mask_sum", &tally->mask_sum,
                       "depth_sum", &tally->depth_sum, "best_epoch", &tally->best_epoch) == 0 &&
           tally->steps > 0;
}

/* Both states as one, which shares their values and lives in the arena. */
static State join_states(const Checkpoint *checkpoint, Arena *arena)
{
    State all = {0};
    for (size_t i = 0; i < checkpoint->state->count; i++)
        APPEND(all.tensors, all.count) = checkpoint->state->tensors[i];
    for (size_t i = 0; checkpoint->best && i < checkpoint->best->count; i++) {
        Tensor *alias = arena_alloc(arena, sizeof *alias);
        *alias = *checkpoint->best->tensors[i];
        alias->name = arena_adopt(arena, xasprintf("best.%s", alias->name));
        APPEND(all.tensors, all.count) = alias;
    }
    arena_adopt(arena, all.tensors);
    return all;
}

bool checkpoint_save(const Checkpoint *checkpoint, Error *error)
{
    Arena arena = {0};
    State all = join_states(checkpoint, &arena);
    const Metadata metadata[] = {
        {FORMAT_KEY, FORMAT_VERSION},
        {"run", arena_adopt(&arena, json_dumps(checkpoint->run, JSON_COMPACT))},
        {"tally", arena_adopt(&arena, tally_to_text(checkpoint->tally))},
        {0},
    };
    bool ok = safetensors_write(checkpoint->path, &all, metadata, error);
    arena_free(&arena);
    return ok;
}

static json_t *read_object(const Safetensors *file, const char *key)
{
    const char *text = safetensors_metadata(file, key);
    return text ? json_loads(text, 0, NULL) : NULL;
}

json_t *checkpoint_read_run(const char *path)
{
    Error ignored; /* checkpoint_load() will say what is wrong */
    Safetensors *file = safetensors_open(path, &ignored);
    if (!file)
        return NULL;
    json_t *run = read_object(file, "run");
    safetensors_close(file);
    return run;
}

static bool read_metadata(const Checkpoint *checkpoint, const Safetensors *file, Error *error)
{
    const char *path = checkpoint->path, *version = safetensors_metadata(file, FORMAT_KEY);
    if (!version)
        return failure(error, ERROR_UNSUPPORTED, "%s is not a checkpoint", path);
    if (strcmp(version, FORMAT_VERSION) != 0)
        return failure(error, ERROR_UNSUPPORTED,
                       "%s has format %s, and this release reads format " FORMAT_VERSION, path,
                       version);

    json_auto_t *run = read_object(file, "run");
    json_auto_t *tally = read_object(file, "tally");
    if (!json_is_object(run) || !tally_from_json(checkpoint->tally, tally))
        return failure(error, ERROR_INVALID, "%s has damaged metadata", path);
    return run_matches(run, checkpoint->run, error) ||
           failure_within(error, "%s is from another run", path);
}

bool checkpoint_load(const Checkpoint *checkpoint, Error *error)
{
    Arena arena = {0};
    State all = join_states(checkpoint, &arena);
    Safetensors *file = safetensors_open(checkpoint->path, error);
    bool ok = file && read_metadata(checkpoint, file, error) && safetensors_fill(file, &all, error);
    if (file)
        safetensors_close(file);
    arena_free(&arena);
    return ok || failure_within(error, "cannot resume (delete the checkpoint to start again)");
}
