#include "models/safetensors.h"

#include <assert.h>
#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/memory.h"
#include "models/floats.h"
#include "models/header_json.h"

typedef struct {
    const char *name;
    size_t size;
    float (*widen)(uint16_t); /* NULL for what needs no conversion */
} FloatType;

#define INT8_NAME "I8"

static const FloatType float_types[] = {
    {"F32", 4, NULL},
    {"F16", 2, float_from_f16},
    {"BF16", 2, float_from_bf16},
};

/* The text belongs to the header. */
typedef struct {
    const char *name, *type_name;
    const FloatType *type; /* NULL for any other type */
    Axes axes;
    uint64_t begin, end; /* from the start of the data */
} Entry;

struct Safetensors {
    char *path;
    int descriptor;
    uint64_t data_start, data_size;
    json_t *header, *metadata;
    Entry *entries; /* sorted by name */
    size_t count;
};

static bool read_at(const Safetensors *file, uint64_t offset, void *data, size_t size, Error *error)
{
    for (size_t done = 0; done < size;) {
        ssize_t got = pread(file->descriptor, (char *)data + done, size - done, offset + done);
        if (got == 0)
            return failure(error, ERROR_INVALID, "the file is cut short");
        if (got < 0 && errno != EINTR)
            return failure_errno(error, "cannot read it");
        done += got > 0 ? (size_t)got : 0;
    }
    return true;
}

/* What people have in place of a safetensors file, going by its first bytes. */
static const char *explain_foreign(const char *start)
{
    static const struct {
        const char *magic, *explanation;
    } kinds[] = {
        {"PK\3\4", "this is a zip archive, such as a PyTorch checkpoint; those hold pickles, which "
                   "can run code, so convert it to safetensors"},
        {"\x80", "this looks like a Python pickle, which can run code; convert it to safetensors"},
        {"version https://git-lfs",
         "this is a Git LFS pointer, not the weights; run `git lfs pull`"},
        {"<", "this is a web page, not the weights; download the file itself"},
    };
    for (size_t i = 0; i < COUNT_OF(kinds); i++) {
        if (strncmp(start, kinds[i].magic, strlen(kinds[i].magic)) == 0)
            return kinds[i].explanation;
    }
    return "this is not a safetensors file";
}

/* Finds where the header ends and the data begin. */
static bool read_layout(Safetensors *file, Error *error)
{
    struct stat status;
    if (fstat(file->descriptor, &status) != 0)
        return failure_errno(error, "cannot read it");
    if (!S_ISREG(status.st_mode))
        return failure(error, ERROR_UNSUPPORTED, "this is not a regular file");
    uint64_t size = status.st_size, length;
    if (size == 0)
        return failure(error, ERROR_UNSUPPORTED, "the file is empty");

    char start[32] = {0};
    if (!read_at(file, 0, start, size < sizeof start ? size : sizeof start, error))
        return false;
    if (start[sizeof length] != '{')
        return failure(error, ERROR_UNSUPPORTED, "%s", explain_foreign(start));
    memcpy(&length, start, sizeof length);
    if (length > SAFETENSORS_MAX_HEADER) {
        return failure(error, ERROR_TOO_LARGE,
                       "its header of %" PRIu64 " bytes is larger than the limit of %d", length,
                       SAFETENSORS_MAX_HEADER);
    }
    file->data_start = sizeof length + length;
    if (file->data_start > size)
        return failure(error, ERROR_INVALID, "the file is cut short, inside its header");
    file->data_size = size - file->data_start;
    return true;
}

static bool read_header(Safetensors *file, Error *error)
{
    size_t length = file->data_start - sizeof(uint64_t);
    uint8_t *text = xmalloc(length);
    if (read_at(file, sizeof(uint64_t), text, length, error))
        file->header = header_json_parse((Bytes){text, length}, error);
    free(text);
    return file->header || failure_within(error, "cannot read its header");
}

static bool parse_metadata(Safetensors *file, json_t *metadata, Error *error)
{
    if (!json_is_object(metadata) && !json_is_null(metadata))
        return failure(error, ERROR_INVALID, "its metadata is not a JSON object");
    const char *key;
    json_t *value;
    json_object_foreach(metadata, key, value)
    {
        if (!json_is_string(value))
            return failure(error, ERROR_INVALID, "its metadata '%s' is not text", key);
    }
    file->metadata = metadata;
    return true;
}

static bool parse_count(const json_t *json, uint64_t *count)
{
    *count = json_integer_value(json);
    return json_is_integer(json) && json_integer_value(json) >= 0;
}

static bool parse_axes(const json_t *shape, Axes *axes)
{
    if (!json_is_array(shape) || json_array_size(shape) > SAFETENSORS_MAX_RANK)
        return false;
    axes->rank = (int)json_array_size(shape);
    for (int i = 0; i < axes->rank; i++) {
        if (!parse_count(json_array_get(shape, i), &axes->sizes[i]))
            return false;
    }
    return true;
}

static const FloatType *find_float_type(const char *name)
{
    for (size_t i = 0; i < COUNT_OF(float_types); i++) {
        if (strcmp(name, float_types[i].name) == 0)
            return &float_types[i];
    }
    return NULL;
}

static bool is_int8(const Entry *entry)
{
    return strcmp(entry->type_name, INT8_NAME) == 0;
}

static bool fills_its_range(const Entry *entry)
{
    uint64_t size = entry->type ? entry->type->size : sizeof(int8_t);
    for (int i = 0; i < entry->axes.rank; i++) {
        if (__builtin_mul_overflow(size, entry->axes.sizes[i], &size))
            return false;
    }
    return size == entry->end - entry->begin;
}

static bool parse_entry(const json_t *json, Entry *entry, Error *error)
{
    entry->type_name = json_string_value(json_object_get(json, "dtype"));
    if (!entry->type_name)
        return failure(error, ERROR_INVALID, "it has no dtype");
    entry->type = find_float_type(entry->type_name);

    if (!parse_axes(json_object_get(json, "shape"), &entry->axes)) {
        return failure(error, ERROR_INVALID, "its shape is not a list of up to %d sizes",
                       SAFETENSORS_MAX_RANK);
    }
    const json_t *offsets = json_object_get(json, "data_offsets");
    if (json_array_size(offsets) != 2 || !parse_count(json_array_get(offsets, 0), &entry->begin) ||
        !parse_count(json_array_get(offsets, 1), &entry->end) || entry->begin > entry->end)
        return failure(error, ERROR_INVALID, "its data_offsets are not a start and an end");
    if ((entry->type || is_int8(entry)) && !fills_its_range(entry))
        return failure(error, ERROR_INVALID, "its shape and its data_offsets disagree");
    return true;
}

static bool parse_header(Safetensors *file, Error *error)
{
    file->entries = xcalloc(json_object_size(file->header) + 1, sizeof *file->entries);
    const char *name;
    json_t *value;
    json_object_foreach(file->header, name, value)
    {
        if (strcmp(name, "__metadata__") == 0) {
            if (!parse_metadata(file, value, error))
                return false;
            continue;
        }
        Entry *entry = &file->entries[file->count++];
        entry->name = name;
        if (!parse_entry(value, entry, error))
            return failure_within(error, "tensor '%s'", name);
    }
    return true;
}

static int compare_places(const void *left, const void *right)
{
    const Entry *a = left, *b = right;
    if (a->begin != b->begin)
        return a->begin < b->begin ? -1 : 1;
    return (a->end > b->end) - (a->end < b->end);
}

static int compare_names(const void *left, const void *right)
{
    const Entry *a = left, *b = right;
    return strcmp(a->name, b->name);
}

/* The format has every byte of data belong to exactly one tensor. */
static bool check_places(Safetensors *file, Error *error)
{
    qsort(file->entries, file->count, sizeof *file->entries, compare_places);
    uint64_t end = 0;
    for (size_t i = 0; i < file->count; i++) {
        if (file->entries[i].begin != end) {
            return failure(error, ERROR_INVALID, "tensor '%s' overlaps another or follows a gap",
                           file->entries[i].name);
        }
        end = file->entries[i].end;
    }
    if (end != file->data_size) {
        return failure(error, ERROR_INVALID,
                       "the file is %s: it has %" PRIu64 " bytes of data, and should have %" PRIu64,
                       end > file->data_size ? "cut short" : "too long", file->data_size, end);
    }
    return true;
}

Safetensors *safetensors_open(const char *path, Error *error)
{
    int descriptor = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK); /* a named pipe would block */
    if (descriptor < 0) {
        error_set_errno(error, "cannot open %s", path);
        return NULL;
    }
    Safetensors *file = xmalloc(sizeof *file);
    *file = (Safetensors){.path = xstrdup(path), .descriptor = descriptor};
    if (!read_layout(file, error) || !read_header(file, error) || !parse_header(file, error) ||
        !check_places(file, error)) {
        error_prefix(error, "%s", path);
        safetensors_close(file);
        return NULL;
    }
    qsort(file->entries, file->count, sizeof *file->entries, compare_names);
    return file;
}

void safetensors_close(Safetensors *file)
{
    if (!file)
        return;
    close(file->descriptor);
    json_decref(file->header);
    free(file->entries);
    free(file->path);
    free(file);
}

const char *safetensors_path(const Safetensors *file)
{
    return file->path;
}

const char *safetensors_metadata(const Safetensors *file, const char *key)
{
    return json_string_value(json_object_get(file->metadata, key));
}

static void print_axes(Buffer *text, Axes axes)
{
    buffer_printf(text, "[");
    for (int i = 0; i < axes.rank; i++)
        buffer_printf(text, "%s%" PRIu64, i ? ", " : "", axes.sizes[i]);
    buffer_printf(text, "]");
}

static bool check_axes(Axes found, Axes expected, Error *error)
{
    if (found.rank == expected.rank &&
        memcmp(found.sizes, expected.sizes, found.rank * sizeof *found.sizes) == 0)
        return true;
    Buffer text = {0};
    print_axes(&text, found);
    buffer_printf(&text, ", and should be ");
    print_axes(&text, expected);
    error_set(error, ERROR_INVALID, "its shape is %s", (char *)text.data);
    buffer_free(&text);
    return false;
}

static bool read_bytes(const Safetensors *file, const Entry *entry, void *bytes, Error *error)
{
    return read_at(file, file->data_start + entry->begin, bytes, entry->end - entry->begin, error);
}

static bool read_floats(const Safetensors *file, const Entry *entry, float *values, Error *error)
{
    const FloatType *type = entry->type;
    if (!type) {
        return failure(error, ERROR_UNSUPPORTED, "its type is %s, and should be F32, F16 or BF16",
                       entry->type_name);
    }
    size_t size = entry->end - entry->begin, count = size / type->size;
    uint16_t *halves = type->widen ? xmalloc(size) : NULL;
    bool ok = read_bytes(file, entry, halves ? (void *)halves : values, error);
    for (size_t i = 0; ok && halves && i < count; i++)
        values[i] = type->widen(halves[i]);
    free(halves);
    if (ok && !all_finite(values, count))
        return failure(error, ERROR_INVALID, "it holds NaN or infinity");
    return ok;
}

static const Entry *find_entry(const Safetensors *file, const char *name)
{
    return bsearch(&(Entry){.name = name}, file->entries, file->count, sizeof *file->entries,
                   compare_names);
}

Axes safetensors_axes(const Safetensors *file, const char *name)
{
    const Entry *entry = find_entry(file, name);
    return entry ? entry->axes : (Axes){-1};
}

bool safetensors_is_int8(const Safetensors *file, const char *name)
{
    const Entry *entry = find_entry(file, name);
    return entry && is_int8(entry);
}

static bool read_tensor(const Safetensors *file, const char *name, Axes axes, bool int8,
                        void *values, Error *error)
{
    const Entry *entry = find_entry(file, name);
    if (!entry)
        return failure(error, ERROR_INVALID, "%s: tensor '%s' is missing", file->path, name);
    assert(!int8 || is_int8(entry));
    bool ok =
        check_axes(entry->axes, axes, error) &&
        (int8 ? read_bytes(file, entry, values, error) : read_floats(file, entry, values, error));
    return ok || failure_within(error, "%s: tensor '%s'", file->path, name);
}

bool safetensors_read(const Safetensors *file, const char *name, Axes axes, float *values,
                      Error *error)
{
    return read_tensor(file, name, axes, false, values, error);
}

bool safetensors_read_stored(const Safetensors *file, StoredTensor tensor, Error *error)
{
    Axes axes = {4, {tensor.shape.n, tensor.shape.h, tensor.shape.w, tensor.shape.c}};
    return read_tensor(file, tensor.name, axes, tensor.int8, tensor.values, error);
}

static bool is_among(const char *name, const StoredTensor *tensors, size_t count)
{
    for (size_t i = 0; i < count; i++) {
        if (strcmp(tensors[i].name, name) == 0)
            return true;
    }
    return false;
}

bool safetensors_holds_only(const Safetensors *file, const StoredTensor *tensors, size_t count,
                            Error *error)
{
    for (size_t i = 0; file->count > count && i < file->count; i++) {
        const char *name = file->entries[i].name;
        if (!is_among(name, tensors, count))
            return failure(error, ERROR_INVALID, "%s: tensor '%s' is unexpected", file->path, name);
    }
    return true;
}

bool safetensors_fill(const Safetensors *file, State *state, Error *error)
{
    StoredTensor *tensors = state_as_stored(state);
    bool ok = true;
    for (size_t i = 0; ok && i < state->count; i++)
        ok = safetensors_read_stored(file, tensors[i], error);
    ok = ok && safetensors_holds_only(file, tensors, state->count, error);
    free(tensors);
    return ok;
}
