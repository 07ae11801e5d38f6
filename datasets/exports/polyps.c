/* Two things in an export look like a polyp's outline and are not: the outline of something else,
 * such as an instrument, and the box or click that prompted a tool to draw one. Either would teach
 * a model, or score it, wrongly and without a sign. */
#include "datasets/exports/polyps.h"

#include <glib.h>
#include <string.h>

#include "datasets/files.h"

enum {
    MAX_LABELS_SHOWN = 12
};

/* By its letters alone, without a last "polyp" or "s". So "Polyp 2" and "sessile polyps" are, and
 * "no polyp" and "polyp snare" are not. */
static bool is_kind_of_polyp(const char *label)
{
    static const char *const kinds[] = {
        "",        "adenoma", "adenomatou",   "hyperplastic", "serrated",      "sessileserrated",
        "sessile", "flat",    "pedunculated", "neoplastic",   "nonneoplastic", "lesion",
        NULL};
    g_autofree char *letters = g_ascii_strdown(label, -1);
    char *end = letters;
    for (const char *c = letters; *c; c++) {
        if (!strchr(" _-0123456789", *c))
            *end++ = *c;
    }
    *end = '\0';
    if (!*letters)
        return !*label;
    static const char *const endings[] = {"s", "polyp", "s"};
    for (size_t i = 0; i < COUNT_OF(endings); i++) {
        if (g_str_has_suffix(letters, endings[i]))
            *(end -= strlen(endings[i])) = '\0';
    }
    return g_strv_contains(kinds, letters);
}

/* The labels of all marks that have an area, by their folded names. */
static GHashTable *labels_in_use(const Export *export)
{
    GHashTable *used = g_hash_table_new_full(g_str_hash, g_str_equal, free, NULL);
    for (size_t i = 0; i < export->count; i++) {
        for (size_t j = 0; j < export->drawings[i].mark_count; j++) {
            const Mark *mark = &export->drawings[i].marks[j];
            if (mark->kind != MARK_POINTER && *mark->label)
                g_hash_table_insert(used, name_fold(mark->label), (char *)mark->label);
        }
    }
    return used;
}

/* To be freed. */
static char *list_labels(GHashTable *used)
{
    g_autoptr(GList) names = g_list_sort(g_hash_table_get_values(used), (GCompareFunc)strcmp);
    GString *list = g_string_new(names ? "" : "none");
    int shown = 0;
    for (const GList *name = names; name && shown < MAX_LABELS_SHOWN; name = name->next)
        g_string_append_printf(list, "%s'%.50s'", shown++ ? ", " : "", (const char *)name->data);
    if (g_hash_table_size(used) > MAX_LABELS_SHOWN)
        g_string_append(list, " and more");
    return g_string_free(list, FALSE);
}

static bool choose_all(Export *export, GHashTable *used, GHashTable *chosen, Error *error)
{
    bool all_are_polyps = true;
    GHashTableIter labels;
    g_hash_table_iter_init(&labels, used);
    for (void *label; g_hash_table_iter_next(&labels, &label, NULL);) {
        all_are_polyps &= is_kind_of_polyp(label);
        g_hash_table_add(chosen, xstrdup(label));
    }
    g_hash_table_add(chosen, xstrdup(""));
    if (all_are_polyps)
        return true;
    g_autofree char *list = list_labels(used);
    if (g_hash_table_size(used) > 1)
        return failure(error, ERROR_INVALID,
                       "its labels are %s: set label to those that are polyps, with commas between",
                       list);
    warnings_add(export->warnings, "its only label, %s, was taken to mean a polyp", list);
    return true;
}

static bool choose_named(Export *export, const char *labels, GHashTable *used, GHashTable *chosen,
                         Error *error)
{
    g_auto(GStrv) names = g_strsplit(labels, ",", -1);
    const char *unknown = NULL;
    for (char **name = names; *name; name++) {
        g_autofree char *folded = name_fold(g_strstrip(*name));
        if (g_hash_table_contains(used, folded))
            g_hash_table_add(chosen, g_steal_pointer(&folded));
        else if (**name)
            unknown = *name;
    }
    g_autofree char *list = list_labels(used);
    if (g_hash_table_size(used) == 0)
        return choose_all(export, used, chosen, error);
    if (g_hash_table_size(chosen) == 0)
        return failure(error, ERROR_INVALID, "no shape has the label '%.200s': its labels are %s",
                       labels, list);
    if (unknown)
        warnings_add(export->warnings, "no shape has the label '%.50s'", unknown);
    return true;
}

static bool is_chosen(const Mark *mark, GHashTable *chosen)
{
    g_autofree char *label = name_fold(mark->label);
    return g_hash_table_contains(chosen, label);
}

/* Boxes stand for polyps only in an export that outlines none. MARK_POINTER if it has neither. */
static MarkKind best_kind(const Export *export, GHashTable *chosen)
{
    MarkKind best = MARK_POINTER;
    for (size_t i = 0; i < export->count; i++) {
        for (size_t j = 0; j < export->drawings[i].mark_count; j++) {
            const Mark *mark = &export->drawings[i].marks[j];
            if (mark->kind < best && is_chosen(mark, chosen))
                best = mark->kind;
        }
    }
    return best;
}

/* NULL if no polyp is drawn, and yet a mark may be pointing at one. */
static const Mask *unite(const Drawing *drawing, MarkKind kind, GHashTable *chosen, Arena *arena)
{
    g_autofree Mask *parts = xcalloc(drawing->mark_count, sizeof *parts);
    size_t count = 0;
    bool in_doubt = false;
    for (size_t i = 0; i < drawing->mark_count; i++) {
        const Mark *mark = &drawing->marks[i];
        bool is_polyp = is_chosen(mark, chosen);
        if (is_polyp && mark->kind == kind && kind != MARK_POINTER)
            parts[count++] = mark->mask;
        else
            in_doubt |= is_polyp || mark->kind == MARK_POINTER || !*mark->label;
    }
    Mask all = mask_union(drawing->size, parts, count);
    if (all.count == 0 && in_doubt)
        return NULL;
    arena_adopt(arena, all.runs);
    return arena_adopt(arena, g_memdup2(&all, sizeof all));
}

bool export_unite_polyps(Export *export, const char *labels, const Mask **masks, Error *error)
{
    g_autoptr(GHashTable) used = labels_in_use(export);
    g_autoptr(GHashTable) chosen = g_hash_table_new_full(g_str_hash, g_str_equal, free, NULL);
    if (labels ? !choose_named(export, labels, used, chosen, error)
               : !choose_all(export, used, chosen, error))
        return false;

    MarkKind kind = best_kind(export, chosen);
    size_t left_out = 0, unmarked = 0;
    for (size_t i = 0; i < export->count; i++) {
        masks[i] = unite(&export->drawings[i], kind, chosen, export->arena);
        left_out += !masks[i];
        unmarked += export->drawings[i].mark_count == 0;
    }
    bool is_blank = left_out == export->count || (kind == MARK_POINTER && !export->empty_is_meant);
    if (is_blank && export->faults == 0)
        return failure(error, ERROR_INVALID,
                       "it has no annotation that outlines anything (Label Studio keeps brush "
                       "regions in its JSON export, but not in COCO)");
    if (kind == MARK_BOX)
        warnings_add(export->warnings, "it has boxes but no outlines, so the boxes were filled");
    if (left_out > 0)
        warnings_add(
            export->warnings,
            "left out, as marked with a box, point or line but not outlined: %zu of %zu frames",
            left_out, export->count);
    if (unmarked > 0 && !export->empty_is_meant && export->faults == 0)
        warnings_add(export->warnings,
                     "taken as free of polyps, having no shape: %zu of %zu frames", unmarked,
                     export->count);
    return true;
}
