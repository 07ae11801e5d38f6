#include "training/seen_frames.h"

#include <endian.h>
#include <glib.h>
#include <string.h>

#include "base/memory.h"

#define RECORD_KEY "seen_frames"

static int compare_files(const void *left, const void *right)
{
    const Fingerprint *a = left, *b = right;
    return (a->file > b->file) - (a->file < b->file);
}

static void add_record(SeenFrames *seen, const char *record)
{
    uint64_t pair[2];
    size_t size;
    g_autofree uint8_t *bytes = g_base64_decode(record, &size);
    for (size_t at = 0; at + sizeof pair <= size; at += sizeof pair) {
        memcpy(pair, bytes + at, sizeof pair);
        APPEND(seen->items, seen->count) = (Fingerprint){le64toh(pair[0]), le64toh(pair[1])};
    }
}

static void add_records_within(SeenFrames *seen, const json_t *value)
{
    const char *key;
    json_t *inner;
    json_object_foreach((json_t *)value, key, inner)
    {
        if (json_is_string(inner) && strcmp(key, RECORD_KEY) == 0)
            add_record(seen, json_string_value(inner));
        add_records_within(seen, inner);
    }
    for (size_t i = 0; i < json_array_size(value); i++)
        add_records_within(seen, json_array_get(value, i));
}

SeenFrames seen_frames_read(const json_t *provenance)
{
    SeenFrames seen = {0};
    add_records_within(&seen, provenance);
    if (seen.count > 0)
        qsort(seen.items, seen.count, sizeof *seen.items, compare_files);
    return seen;
}

bool seen_frames_hold(const SeenFrames *seen, Fingerprint frame)
{
    return seen->count > 0 &&
           bsearch(&frame, seen->items, seen->count, sizeof frame, compare_files);
}

static void append_new_frames(Buffer *record, const Corpus *corpus, const SeenFrames *inherited)
{
    for (size_t i = 0; i < corpus->count; i++) {
        Fingerprint frame = corpus->examples[i].fingerprint;
        const uint64_t pair[] = {htole64(frame.file), htole64(frame.look)};
        if (!seen_frames_hold(inherited, frame))
            buffer_append(record, pair, sizeof pair);
    }
}

void seen_frames_record(json_t *provenance, const Corpus *training, const Corpus *validation)
{
    SeenFrames inherited = seen_frames_read(provenance);
    Buffer record = {0};
    append_new_frames(&record, training, &inherited);
    append_new_frames(&record, validation, &inherited);
    g_autofree char *text = g_base64_encode(record.data, record.size);
    json_object_set_new(provenance, RECORD_KEY, json_string(text));
    buffer_free(&record);
    free(inherited.items);
}
