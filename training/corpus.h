/* The frames of some data sets, checked and in memory. */
#pragma once

#include <jansson.h>

#include "training/example.h"

typedef struct {
    Example *examples; /* in the order of the data sets, and of their samples */
    size_t count;
} Corpus;

typedef struct {
    int input_size; /* 0 to check the frames and keep no pixels */
    Foreground foreground;
    int threads;
    void (*progress)(void *context, size_t done, size_t total); /* called one at a time */
    void *context;
} CorpusOptions;

/* Fails if any file is bad, after adding each of them to `problems`, or if the frames do not fit in
 * memory. The data sets must outlive the corpus, which the caller frees whatever the outcome. */
bool corpus_load(Corpus *corpus, const Dataset *datasets, size_t dataset_count,
                 const CorpusOptions *options, Problems *problems, Error *error);
void corpus_free(Corpus *corpus);

/* The most bytes that so many frames can take. */
size_t corpus_estimate(size_t count, int input_size);

/* Counts, and a hash of the files' contents in order. It holds no names. */
json_t *corpus_describe(const Corpus *corpus);

/* How many frames of `other` have the very same files as one of the corpus. */
size_t corpus_count_shared(const Corpus *corpus, const Corpus *other);
