/* Names are compared in rounds, from the strictest spelling to the loosest, and a file belongs to
 * the frames that it first fits. So `A.png` finds `A.jpg` though there is an `a.jpg`, and
 * `p12.tiff` finds `12.tif` unless there is a `p12.tif`. Nothing is ever paired by its order. */
#include "datasets/pairing.h"

#include <glib.h>
#include <string.h>

#include "base/file.h"

#define WORDS(...) ((const char *const[]){__VA_ARGS__, NULL})
#define MASK_MARKERS "mask", "gt", "label", "segmentation", "seg"

const Companion TRUE_MASK = {"mask", WORDS(MASK_MARKERS)};
const Companion TRUE_DEPTH = {"depth map", WORDS("depth")};
const Companion PREDICTED_MASK = {"prediction", WORDS(MASK_MARKERS, "prediction", "pred")};
const Companion PREDICTED_DEPTH = {"predicted depth map", WORDS("depth")};

static const char *const *const FRAME_MARKERS =
    WORDS("image", "img", "framebuffer", "frame", "rgb", "color", "original");
static const char SEPARATORS[] = "_-. ";

typedef enum {
    ROUND_EXACT,
    ROUND_FOLDED,        /* in any letter case */
    ROUND_UNMARKED,      /* "12_mask", "p12" and "12.jpg" stand for "12" */
    ROUND_BOTH_UNMARKED, /* so does a frame called "image_12" */
    ROUND_COUNT,
} Round;

static void remove_prefix(char *text, size_t length)
{
    memmove(text, text + length, strlen(text + length) + 1);
}

static bool is_word_edge(char neighbour)
{
    return g_ascii_isdigit(neighbour) || strchr(SEPARATORS, neighbour);
}

/* From either end of a folded stem, with its separator. Something always remains. */
static bool remove_marker(char *stem, const char *const *markers)
{
    size_t length = strlen(stem);
    for (; *markers; markers++) {
        size_t marker = strlen(*markers);
        if (length <= marker)
            continue;
        size_t rest = length - marker;
        if (g_str_has_suffix(stem, *markers) && is_word_edge(stem[rest - 1])) {
            stem[rest - (rest > 1 && strchr(SEPARATORS, stem[rest - 1]))] = '\0';
            return true;
        }
        if (g_str_has_prefix(stem, *markers) && is_word_edge(stem[marker])) {
            remove_prefix(stem, marker + (rest > 1 && strchr(SEPARATORS, stem[marker])));
            return true;
        }
    }
    return false;
}

bool name_is_marked(const char *name, const Companion *companion)
{
    g_autofree char *stem = name_fold(path_name(name));
    return remove_marker(stem, companion->markers);
}

static char *frame_key(const char *name, Round round)
{
    char *key = round == ROUND_EXACT ? xstrdup(name) : name_fold(name);
    if (round == ROUND_BOTH_UNMARKED)
        remove_marker((char *)path_name(key), FRAME_MARKERS);
    return key;
}

static char *candidate_key(const char *name, Round round, const Companion *companion)
{
    char *key = round == ROUND_EXACT ? xstrdup(name) : name_fold(name);
    if (round >= ROUND_UNMARKED) {
        char *stem = (char *)path_name(key);
        if (!remove_marker(stem, companion->markers) && stem[0] == 'p' && g_ascii_isdigit(stem[1]))
            remove_prefix(stem, 1);
        if (file_kind(stem) == FILE_PICTURE)
            *(char *)path_extension(stem) = '\0';
    }
    return key;
}

typedef struct {
    const FileList *frames, *candidates;
    const Companion *companion;
    Problems *problems;
    const char **paths; /* by frame */
    bool *disputed;     /* by frame: already named in a problem */
    bool *placed;       /* by candidate */
} Pairing;

/* The first two frames with one key: enough to pair a file, or to show why not. */
typedef struct {
    size_t frames[2];
    int count;
} Match;

static GHashTable *index_frames(const FileList *frames, Round round)
{
    GHashTable *index = g_hash_table_new_full(g_str_hash, g_str_equal, free, free);
    for (size_t i = 0; i < frames->count; i++) {
        char *key = frame_key(frames->files[i].name, round);
        Match *match = g_hash_table_lookup(index, key);
        if (match)
            free(key);
        else
            g_hash_table_insert(index, key, match = xcalloc(1, sizeof *match));
        if (match->count < 2)
            match->frames[match->count++] = i;
    }
    return index;
}

static void place(Pairing *pairing, const char *path, const Match *match)
{
    const NamedFile *frames = pairing->frames->files;
    const char *noun = pairing->companion->noun;
    size_t first = match->frames[0], second = match->frames[1];
    if (match->count > 1) {
        problems_add(pairing->problems, "%s could be the %s of %s or of %s", path, noun,
                     frames[first].path, frames[second].path);
        pairing->disputed[first] = pairing->disputed[second] = true;
    } else if (pairing->paths[first]) {
        problems_add(pairing->problems, "both %s and %s could be the %s of %s",
                     pairing->paths[first], path, noun, frames[first].path);
    } else {
        pairing->paths[first] = path;
    }
}

/* Returns how many candidates it placed. */
static size_t play_round(Pairing *pairing, Round round)
{
    g_autoptr(GHashTable) index = index_frames(pairing->frames, round);
    size_t placed = 0;
    for (size_t i = 0; i < pairing->candidates->count; i++) {
        if (pairing->placed[i])
            continue;
        const NamedFile *candidate = &pairing->candidates->files[i];
        g_autofree char *key = candidate_key(candidate->name, round, pairing->companion);
        const Match *match = g_hash_table_lookup(index, key);
        if (match) {
            place(pairing, candidate->path, match);
            pairing->placed[i] = true;
            placed++;
        }
    }
    return placed;
}

const char **pair_files(const FileList *frames, const FileList *candidates,
                        const Companion *companion, Extras extras, Problems *problems)
{
    Pairing pairing = {
        frames,
        candidates,
        companion,
        problems,
        .paths = xcalloc(frames->count, sizeof *pairing.paths),
        .disputed = xcalloc(frames->count, sizeof(bool)),
        .placed = xcalloc(candidates->count, sizeof(bool)),
    };
    size_t placed = 0;
    for (Round round = 0; round < ROUND_COUNT && placed < candidates->count; round++)
        placed += play_round(&pairing, round);

    for (size_t i = 0; i < frames->count; i++) {
        if (!pairing.paths[i] && !pairing.disputed[i])
            problems_add(problems, "%s has no %s", frames->files[i].path, companion->noun);
    }
    for (size_t i = 0; i < candidates->count && extras == EXTRAS_ARE_PROBLEMS; i++) {
        if (!pairing.placed[i])
            problems_add(problems, "%s has no frame", candidates->files[i].path);
    }
    free(pairing.disputed);
    free(pairing.placed);
    return pairing.paths;
}
