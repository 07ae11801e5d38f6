/* The arms of a study, as they are typed: ARCHITECTURE[:KEY=VALUE,...]. A key is `name`, an option
 * of `train` that takes text, or else a key of the recipe. */
#include "base/json.h"
#include "base/numbers.h"
#include "cli/compare.h"

enum {
    MAX_ARMS = 32,
    LONGEST_NAME = 100, /* bytes */
};

/* These decide the frames and their truth, which must be the same for every arm. */
static const char *const COMMON_OPTIONS[] = {"foreground", "images", "label", NULL};

static const char *keep(Study *study, const char *text)
{
    return arena_adopt(&study->arena, xstrdup(text));
}

/* Where the arm keeps a setting that is text and no recipe key, or NULL. */
static const char **find_setting(Arm *arm, const char *key)
{
    const Option options[] = {{"name", .text = &arm->name}, TRAIN_OPTIONS(arm->options)};
    for (size_t i = 0; i < COUNT_OF(options); i++) {
        if (g_ascii_strcasecmp(key, options[i].name) == 0 &&
            !g_strv_contains(COMMON_OPTIONS, options[i].name))
            return options[i].text;
    }
    return NULL;
}

static bool apply_setting(Study *study, Arm *arm, char *setting, Error *error)
{
    char *equals = strchr(setting, '=');
    if (!equals || !*g_strstrip(equals + 1))
        return failure(error, ERROR_USAGE, "expected key=value, not '%s'", setting);
    *equals = '\0';
    const char *key = g_strstrip(setting), *value = equals + 1;
    g_autofree char *as_option = g_strdelimit(g_strdup(key), "_", '-');
    const char **text = find_setting(arm, as_option);
    if (text) {
        *text = keep(study, value);
    } else {
        const char *earlier = arm->recipe_changes ? arm->recipe_changes : "";
        arm->recipe_changes =
            arena_adopt(&study->arena, xasprintf("%s%s=%s\n", earlier, key, value));
    }
    return true;
}

static bool apply_settings(Study *study, Arm *arm, const char *list, Error *error)
{
    /* A value may hold commas: only one that comes before a key ends it. */
    g_auto(GStrv) settings = g_regex_split_simple(",(?=\\s*[\\w-]+\\s*=)", list, 0, 0);
    for (char **setting = settings; *setting; setting++)
        if (!apply_setting(study, arm, *setting, error))
            return false;
    return true;
}

static const char *file_stem_of(Study *study, const char *name)
{
    char *stem = arena_adopt(&study->arena, xstrdup(name));
    for (char *c = stem; *c; c++)
        if (!g_ascii_isalnum(*c) && (c == stem || !strchr(".-", *c)))
            *c = '_';
    return stem;
}

static bool check_name(const Study *study, const Arm *arm, Error *error)
{
    if (strlen(arm->name) > LONGEST_NAME)
        return failure(error, ERROR_USAGE, "it needs a name= of up to %d bytes", LONGEST_NAME);
    for (const Arm *other = study->arms; other < arm; other++) {
        if (g_ascii_strcasecmp(other->file_stem, arm->file_stem) == 0)
            return failure(error, ERROR_USAGE,
                           "its files would be those of %s; give it a name=", other->definition);
    }
    return true;
}

static bool parse_arm(Study *study, Arm *arm, Error *error)
{
    if (!g_utf8_validate(arm->definition, -1, NULL) || strpbrk(arm->definition, "\r\n#"))
        return failure(error, ERROR_USAGE, "it must be one line of UTF-8, without #");
    g_auto(GStrv) halves = g_strsplit(arm->definition, ":", 2);
    arm->arch = keep(study, g_strstrip(halves[0]));
    arm->name = arm->definition;
    if (halves[1] && !apply_settings(study, arm, halves[1], error))
        return false;
    arm->file_stem = file_stem_of(study, arm->name);
    return check_name(study, arm, error);
}

bool arm_request(const Study *study, const Arm *arm, TrainingRequest *request, Error *error)
{
    const char *changes = arm->recipe_changes;
    request->device = study->device;
    request_set_data(request, &study->data);
    for (size_t i = 0; i < study->test_count; i++)
        request->later_frames_without_depth +=
            dataset_count_without_depth(&study->tests[i].dataset);
    return request_prepare(request, arm->arch, &arm->options, error) &&
           (!changes || recipe_parse((Bytes){(const uint8_t *)changes, strlen(changes)},
                                     &request->recipe, error));
}

static bool check_gives_masks(const Architecture *architecture, Error *error)
{
    Model *model = model_create_blank(architecture, architecture->input_size, PUBLISHED_OPTIONS);
    bool has_masks = model->has_masks;
    model_free(model);
    return has_masks || failure(error, ERROR_USAGE, "it gives no masks to compare");
}

static const char *version_of(const Model *model)
{
    return model ? model->version : NULL;
}

/* All that shapes the result of a run, but for the data and the seed. */
static json_t *describe_request(const TrainingRequest *request)
{
    return json_pack("{ss ss? ss? ss? so ss s[ii]}", "architecture", request->architecture->name,
                     "start", version_of(request->start), "teacher", version_of(request->teacher),
                     "depth_model", version_of(request->depth_teacher), "recipe",
                     recipe_to_json(&request->recipe), "precision",
                     precision_names[request->device.precision], "foreground",
                     request->foreground.kind, request->foreground.value);
}

static bool check_arm(Study *study, Arm *arm, Error *error)
{
    TrainingRequest request = {0};
    size_t memory;
    bool ok = arm_request(study, arm, &request, error) &&
              check_gives_masks(request.architecture, error) &&
              training_estimate(&request, &memory, error);
    if (ok) {
        arm->asked = describe_request(&request);
        study->memory = max_size(study->memory, memory);
    }
    request_release(&request);
    return ok;
}

bool study_add_arms(Study *study, Words definitions, const TrainOptions *common, Error *error)
{
    if (definitions.count > MAX_ARMS)
        return failure(error, ERROR_USAGE, "a study has at most %d arms", MAX_ARMS);
    study->arms = arena_alloc(&study->arena, definitions.count * sizeof(Arm));
    study->arm_count = definitions.count;
    for (size_t i = 0; i < definitions.count; i++) {
        study->arms[i] = (Arm){definitions.items[i], .options = *common};
        if (!parse_arm(study, &study->arms[i], error) || !check_arm(study, &study->arms[i], error))
            return failure_within(error, "--arch %s", definitions.items[i]);
    }
    return true;
}
