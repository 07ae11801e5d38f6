#include "training/recipe.h"

#include <glib.h>
#include <math.h>
#include <string.h>

#include "base/file.h"
#include "base/memory.h"
#include "models/options.h"
#include "models/storage.h"

enum {
    MAX_RECIPE_BYTES = 1 << 16,
    MAX_LOSS_WEIGHT = 1000,
};

typedef enum {
    KEY_NUMBER,  /* a double */
    KEY_INTEGER, /* an int */
    KEY_CHOICE,  /* an int: an index into `choices` */
    KEY_LOSS,    /* a MaskLoss, whose default is the term `initial` alone */
} KeyType;

typedef struct {
    const char *name;
    size_t offset;
    KeyType type;
    bool leaves_result; /* of the steps, so it may change when a run is resumed */
    double initial, min, max;
    const char *const *choices;
} Key;

static const char *const schedule_names[] = {"cosine",    "linear",  "constant",
                                             "annealing", "plateau", NULL};
static const char *const decay_names[] = {"weights", "all", NULL};

#define FIELD(name, type) #name, offsetof(Recipe, name), type, false
#define STRENGTH(name) #name, offsetof(Recipe, augmentation.name), KEY_NUMBER, false

static const Key keys[] = {
    {FIELD(input_size, KEY_INTEGER), 0, 0, MODEL_MAX_INPUT_SIZE},
    {FIELD(width, KEY_NUMBER), 0, 0, MAX_WIDTH},
    {FIELD(gpm_order, KEY_CHOICE), GPM_DEEPEST_FIRST, .choices = gpm_order_names},
    {FIELD(prior, KEY_CHOICE), PRIOR_OWN, .choices = prior_owner_names},
    {FIELD(batch, KEY_INTEGER), 8, 2, 256},
    {FIELD(depth_places, KEY_INTEGER), 1, 0, 255},
    {FIELD(epochs, KEY_INTEGER), 30, 1, RECIPE_MAX_EPOCHS},

    {FIELD(rate, KEY_NUMBER), 5e-4, 1e-8, 1},
    {FIELD(trunk_rate, KEY_NUMBER), 0.5, 0, 10},
    {FIELD(layer_decay, KEY_NUMBER), 0.85, 0.1, 1},
    {FIELD(frozen_layers, KEY_INTEGER), 0, 0, 1000},
    {FIELD(weight_decay, KEY_NUMBER), 0.05, 0, 1},
    {FIELD(decay, KEY_CHOICE), DECAY_WEIGHTS, .choices = decay_names},
    {FIELD(beta1, KEY_NUMBER), 0.9, 0, 0.999},
    {FIELD(beta2, KEY_NUMBER), 0.999, 0, 0.99999},
    {FIELD(clip_norm, KEY_NUMBER), 1, 1e-3, 1e6},
    {FIELD(loss, KEY_LOSS), LOSS_STRUCTURE, .choices = loss_names},
    {"iou_smoothing", offsetof(Recipe, loss.iou_smoothing), KEY_NUMBER, false, 1, 1, 1e6},
    {FIELD(depth_weight, KEY_NUMBER), 0.5, 0, 100},
    {FIELD(presence_weight, KEY_NUMBER), 0.05, 0, 100},
    {FIELD(prompt_weight, KEY_NUMBER), 0.5, 0, 100},
    {FIELD(teacher_share, KEY_NUMBER), 0.3, 0, 1},
    {FIELD(schedule, KEY_CHOICE), SCHEDULE_COSINE, .choices = schedule_names},
    {FIELD(min_rate, KEY_NUMBER), 0, 0, 1},
    {FIELD(annealing_epochs, KEY_INTEGER), 50, 1, RECIPE_MAX_EPOCHS},
    {FIELD(plateau_factor, KEY_NUMBER), 0.5, 0.01, 1},
    {FIELD(plateau_patience, KEY_INTEGER), 5, 0, RECIPE_MAX_EPOCHS},
    {FIELD(warm_up, KEY_NUMBER), 0.05, 0, 1},
    {FIELD(average, KEY_NUMBER), 0.05, 0, 1},

    {FIELD(validation_share, KEY_NUMBER), 0.1, 0, 0.5},
    {FIELD(validate_every, KEY_INTEGER), 2, 1, RECIPE_MAX_EPOCHS},
    {FIELD(patience, KEY_INTEGER), 0, 0, RECIPE_MAX_EPOCHS},
    {"checkpoint_seconds", offsetof(Recipe, checkpoint_seconds), KEY_INTEGER, .leaves_result = true,
     60, 0, 86400},
    {"storage", offsetof(Recipe, storage), KEY_CHOICE, .leaves_result = true, STORAGE_FP32,
     .choices = storage_names},

    {STRENGTH(flip_chance), 0.5, 0, 1},
    {STRENGTH(turn_chance), 0.75, 0, 1},
    {STRENGTH(warp_chance), 0.8, 0, 1},
    {STRENGTH(rotation), 45, 0, 180},
    {STRENGTH(zoom_min), 0.55, 0.25, 1},
    {STRENGTH(zoom_max), 1.45, 1, 4},
    {STRENGTH(shift), 0.15, 0, 0.5},
    {STRENGTH(aspect), 0.2, 0, 1},
    {STRENGTH(close_up_chance), 0.15, 0, 1},
    {STRENGTH(crop_chance), 0.1, 0, 1},
    {STRENGTH(crop_zoom), 3.5, 2, 8},
    {STRENGTH(crop_empty_chance), 0.9, 0, 1},
    {"crop_cuts_polyps", offsetof(Recipe, augmentation.crop_cuts_polyps), KEY_INTEGER, false, 0, 0,
     1},
    {STRENGTH(cover_chance), 0.05, 0, 1},
    {STRENGTH(paste_chance), 0.2, 0, 1},
    {STRENGTH(decoy_chance), 0.03, 0, 1},

    {STRENGTH(colour_chance), 0.9, 0, 1},
    {STRENGTH(borrow_chance), 0.4, 0, 1},
    {STRENGTH(brightness), 0.35, 0, 0.9},
    {STRENGTH(channel_gain), 0.15, 0, 0.9},
    {STRENGTH(gamma), 0.25, 0, 1},
    {STRENGTH(contrast), 0.3, 0, 0.9},
    {STRENGTH(saturation), 0.35, 0, 1},
    {STRENGTH(hue), 8, 0, 180},

    {STRENGTH(blur_chance), 0.2, 0, 1},
    {STRENGTH(blur), 0.006, 0, 0.02},
    {STRENGTH(motion_chance), 0.15, 0, 1},
    {STRENGTH(motion), 0.025, 0, 0.1},
    {STRENGTH(noise_chance), 0.2, 0, 1},
    {STRENGTH(noise), 0.02, 0, 0.25},
};

static void store(Recipe *recipe, const Key *key, double value)
{
    void *field = (char *)recipe + key->offset;
    if (key->type == KEY_NUMBER)
        *(double *)field = value;
    else if (key->type == KEY_LOSS)
        ((MaskLoss *)field)->weights[(int)value] = 1;
    else
        *(int *)field = (int)value;
}

Recipe recipe_default(void)
{
    Recipe recipe = {0};
    for (size_t i = 0; i < COUNT_OF(keys); i++)
        store(&recipe, &keys[i], keys[i].initial);
    return recipe;
}

Recipe recipe_default_for(const Architecture *architecture)
{
    Recipe recipe = recipe_default();
    if (architecture->transformer) {
        recipe.epochs = 10;
        recipe.trunk_rate = 0.06;
        recipe.frozen_layers = 4;
    }
    /* A patch would not show in a prior. Plain variants go without too, to stay comparable. */
    if (architecture->scalable) {
        Augmentation *changes = &recipe.augmentation;
        changes->cover_chance = changes->paste_chance = changes->decoy_chance = 0;
    }
    return recipe;
}

static bool parse_choice(const Key *key, const char *text, double *value, Error *error)
{
    for (int i = 0; key->choices[i]; i++) {
        if (g_ascii_strcasecmp(text, key->choices[i]) == 0) {
            *value = i;
            return true;
        }
    }
    g_autofree char *known = g_strjoinv(", ", (char **)key->choices);
    return failure(error, ERROR_USAGE, "%s must be one of %s, not '%s'", key->name, known, text);
}

static bool parse_quantity(const Key *key, const char *text, double *value, Error *error)
{
    char *end;
    *value = g_ascii_strtod(text, &end);
    bool whole = key->type == KEY_INTEGER;
    bool in_range = *value >= key->min && *value <= key->max;
    if (end == text || *end || !in_range || (whole && *value != floor(*value)))
        return failure(error, ERROR_USAGE, "%s must be a %s from %g to %g, not '%s'", key->name,
                       whole ? "whole number" : "number", key->min, key->max, text);
    return true;
}

/* Terms such as "dice", "0.4 bce" or "0.4*bce", joined by "+". */
static bool parse_loss(const Key *key, const char *text, MaskLoss *loss, Error *error)
{
    memset(loss->weights, 0, sizeof loss->weights);
    g_auto(GStrv) terms = g_strsplit(*text ? text : " ", "+", 0);
    for (char **term = terms; *term; term++) {
        char *name;
        double weight = g_ascii_strtod(g_strstrip(*term), &name), index;
        weight = name == *term ? 1 : weight;
        if (!parse_choice(key, name + strspn(name, " *"), &index, error))
            return failure_within(error, "in a sum such as `0.4 bce + 0.6 dice`");
        if (!(weight > 0 && weight <= MAX_LOSS_WEIGHT) || loss->weights[(int)index] > 0)
            return failure(error, ERROR_USAGE,
                           "%s must be in the loss once, with a weight above 0 and up to %d",
                           loss_names[(int)index], MAX_LOSS_WEIGHT);
        loss->weights[(int)index] = weight;
    }
    return true;
}

typedef struct {
    Recipe *recipe;
    int line;
    int set_on_line[COUNT_OF(keys)];
} Parser;

static bool assign(Parser *parser, const char *name, const char *text, Error *error)
{
    size_t index = 0;
    while (index < COUNT_OF(keys) && g_ascii_strcasecmp(name, keys[index].name) != 0)
        index++;
    if (index == COUNT_OF(keys))
        return failure(error, ERROR_USAGE, "unknown key '%s'", name);

    const Key *key = &keys[index];
    if (parser->set_on_line[index])
        return failure(error, ERROR_USAGE, "%s was already set on line %d", key->name,
                       parser->set_on_line[index]);
    parser->set_on_line[index] = parser->line;

    if (key->type == KEY_LOSS)
        return parse_loss(key, text, &parser->recipe->loss, error);
    double value;
    if (!(key->type == KEY_CHOICE ? parse_choice : parse_quantity)(key, text, &value, error))
        return false;
    store(parser->recipe, key, value);
    return true;
}

/* Quotes come from the habit of TOML and YAML. */
static char *unquote(char *text)
{
    size_t length = strlen(text);
    if (length < 2 || !strchr("\"'", text[0]) || text[length - 1] != text[0])
        return text;
    text[length - 1] = '\0';
    return text + 1;
}

static bool parse_line(Parser *parser, char *line, Error *error)
{
    *strchrnul(line, '#') = '\0';
    if (!*g_strstrip(line))
        return true;
    char *equals = strchr(line, '=');
    if (!equals)
        return failure(error, ERROR_USAGE, "expected `key = value`, not '%s'", line);
    *equals = '\0';
    return assign(parser, g_strstrip(line), unquote(g_strstrip(equals + 1)), error);
}

/* UTF-8 with plain spaces, from whatever an editor saved. Bytes that are not text become U+FFFD,
 * which is harmless in a comment and named anywhere else. */
static char *decode(Bytes bytes)
{
    const char *data = bytes.size ? (const char *)bytes.data : "";
    bool wide = bytes.size >= 2 && (!memcmp(data, "\xff\xfe", 2) || !memcmp(data, "\xfe\xff", 2));
    g_autofree char *narrow =
        wide ? g_convert(data, bytes.size, "UTF-8", "UTF-16", NULL, &bytes.size, NULL) : NULL;
    g_autofree char *valid = g_utf8_make_valid(narrow ? narrow : data, bytes.size);
    g_autoptr(GRegex) blank = g_regex_new("[\\h\\x{feff}]", 0, 0, NULL);
    return g_regex_replace_literal(blank, valid, -1, 0, " ", 0, NULL);
}

bool recipe_parse(Bytes text, Recipe *recipe, Error *error)
{
    g_autofree char *decoded = decode(text);
    if (!*g_strchomp(decoded))
        return failure(error, ERROR_USAGE, "the recipe is empty");
    g_auto(GStrv) lines = g_regex_split_simple("\r\n|\r|\n", decoded, 0, 0);

    Parser parser = {recipe};
    for (char **line = lines; *line; line++) {
        parser.line++;
        if (!parse_line(&parser, *line, error))
            return failure_within(error, "line %d", parser.line);
    }
    if (recipe->depth_places >= recipe->batch)
        return failure(error, ERROR_USAGE, "depth_places (%d) must be less than batch (%d)",
                       recipe->depth_places, recipe->batch);
    if (recipe->min_rate > recipe->rate)
        return failure(error, ERROR_USAGE, "min_rate (%g) must not be above rate (%g)",
                       recipe->min_rate, recipe->rate);
    return true;
}

bool recipe_read(const char *path, Recipe *recipe, Error *error)
{
    Buffer text = {0};
    bool ok =
        file_read(path, MAX_RECIPE_BYTES, &text, error) &&
        (recipe_parse(buffer_bytes(&text), recipe, error) || failure_within(error, "%s", path));
    buffer_free(&text);
    return ok;
}

static json_t *loss_to_json(const MaskLoss *loss)
{
    Buffer text = {0};
    for (LossTerm i = 0; i < LOSS_TERMS; i++) {
        if (loss->weights[i] > 0)
            buffer_printf(&text, "%s%.12g %s", text.size ? " + " : "", loss->weights[i],
                          loss_names[i]);
    }
    json_t *value = json_string((char *)text.data);
    buffer_free(&text);
    return value;
}

static json_t *value_to_json(const Recipe *recipe, const Key *key)
{
    const void *field = (const char *)recipe + key->offset;
    if (key->type == KEY_NUMBER)
        return json_real(*(const double *)field);
    if (key->type == KEY_LOSS)
        return loss_to_json(field);
    int value = *(const int *)field;
    return key->type == KEY_CHOICE ? json_string(key->choices[value]) : json_integer(value);
}

json_t *recipe_to_json(const Recipe *recipe)
{
    json_t *object = json_object();
    for (size_t i = 0; i < COUNT_OF(keys); i++)
        if (!keys[i].leaves_result)
            json_object_set_new(object, keys[i].name, value_to_json(recipe, &keys[i]));
    return object;
}
