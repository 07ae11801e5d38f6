#include "datasets/manifest.h"

#include <glib.h>
#include <string.h>

#include "base/file.h"
#include "base/json.h"

enum {
    MANIFEST_VERSION = 1
};

static char *manifest_path(const char *folder)
{
    return g_build_filename(folder, ".polypd-dataset.json", NULL);
}

json_t *manifest_read(const char *folder, Error *error)
{
    g_autofree char *path = manifest_path(folder);
    if (!file_exists(path))
        return json_object();
    json_error_t cause;
    json_t *manifest = json_load_file(path, 0, &cause);
    json_int_t version = json_integer_value(json_object_get(manifest, "version"));
    if (version == MANIFEST_VERSION) {
        json_object_del(manifest, "version");
        return manifest;
    }
    if (version > MANIFEST_VERSION)
        error_set(error, ERROR_UNSUPPORTED, "%s is from a newer release of polypd", path);
    else
        error_set(error, ERROR_INVALID, "%s: %s", path,
                  manifest ? "it has no version" : cause.text);
    json_decref(manifest);
    return NULL;
}

static const char *copy_member(const json_t *object, const char *name, Arena *arena)
{
    const char *text = text_of(object, name);
    return text ? arena_adopt(arena, xstrdup(text)) : NULL;
}

bool manifest_read_choices(const char *folder, Choices *choices, Arena *arena, Error *error)
{
    json_auto_t *manifest = manifest_read(folder, error);
    *choices = (Choices){copy_member(manifest, "label", arena),
                         copy_member(manifest, "foreground", arena)};
    return manifest;
}

bool manifest_write(const char *folder, Choices choices, json_t *findings, Error *error)
{
    json_auto_t *manifest = json_pack("{si ss* ss*}", "version", MANIFEST_VERSION, "label",
                                      choices.labels, "foreground", choices.foreground);
    json_object_update(manifest, findings);
    g_autofree char *path = manifest_path(folder), *text = json_dumps(manifest, JSON_INDENT(2));
    return file_write(path, (Bytes){(const uint8_t *)text, strlen(text)}, WRITE_ATOMIC, error);
}
