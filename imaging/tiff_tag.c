/* A TIFF starts with its byte order, its version and the offset of a directory. That is a count of
 * entries, and in each a tag, a type, a count of values, and the values or their offset. BigTIFF
 * widens the counts and offsets to eight bytes. */
#include "imaging/tiff_tag.h"

enum {
    SHORT = 2, /* sizes in bytes */
    LONG = 4,
    TYPE_LONG = 4,
    BIG_VERSION = 43,
};

/* 0 beyond the file's end. */
static uint64_t load(Bytes file, uint64_t at, size_t size)
{
    if (at > file.size || size > file.size - at)
        return 0;
    bool big_endian = file.data[0] == 'M';
    uint64_t value = 0;
    for (size_t i = 0; i < size; i++)
        value = value << 8 | file.data[at + (big_endian ? i : size - 1 - i)];
    return value;
}

unsigned tiff_tag(Bytes file, TiffTag tag)
{
    bool big = load(file, SHORT, SHORT) == BIG_VERSION;
    size_t word = big ? 8 : 4, count_size = big ? word : SHORT;
    uint64_t directory = load(file, word, word), entry = directory + count_size;
    for (uint64_t left = load(file, directory, count_size); left > 0 && entry < file.size; left--) {
        uint64_t count = entry + 2 * SHORT, values = count + word;
        if (load(file, entry, SHORT) == tag) {
            size_t size = load(file, entry + SHORT, SHORT) == TYPE_LONG ? LONG : SHORT;
            bool elsewhere = load(file, count, word) > word / size;
            return load(file, elsewhere ? load(file, values, word) : values, size);
        }
        entry = values + word;
    }
    return 0;
}
