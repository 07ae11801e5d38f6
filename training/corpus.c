#include "training/corpus.h"

#include <glib.h>
#include <pthread.h>
#include <sodium.h>
#include <string.h>

#include "base/cores.h"
#include "base/log.h"
#include "base/numbers.h"
#include "base/threads.h"

enum {
    CHECK_ONLY_SIDE = 32,
    MAX_WARNINGS_SHOWN = 10,
};

/* Past this, frames are kept at the input size. It is fixed, and no share of this machine's memory,
 * so that a run gives the same weights everywhere. */
static const size_t ROOMY_BYTES = (size_t)8 << 30;

typedef struct {
    Corpus *corpus;
    const CorpusOptions *options;
    ExampleOptions example_options;
    size_t max_bytes;
    char **failures; /* for each example: NULL, or a message */

    pthread_mutex_t lock; /* over what follows */
    size_t done, bytes, warned;
} Loader;

/* At one and a half times the input size, a single bilinear tap is as sharp as the service's area
 * average. More would mostly cost memory and taps. */
static int choose_side(int input_size, size_t count)
{
    int side = input_size * 3 / 2;
    return count * side * side * sizeof(Pixel) <= ROOMY_BYTES ? side : input_size;
}

size_t corpus_estimate(size_t count, int input_size)
{
    size_t side = choose_side(input_size, count), depth_side = input_size / 2;
    return count * (side * side * sizeof(Pixel) + depth_side * depth_side * sizeof(float));
}

static bool is_full(Loader *loader)
{
    pthread_mutex_lock(&loader->lock);
    bool full = loader->bytes > loader->max_bytes;
    pthread_mutex_unlock(&loader->lock);
    return full;
}

static void load_example(void *context, size_t index, int thread)
{
    (void)thread;
    Loader *loader = context;
    if (is_full(loader))
        return;

    Example *example = &loader->corpus->examples[index];
    Warnings warnings = {0};
    Error error;
    if (!example_read(example, example->sample, &loader->example_options, &warnings, &error))
        loader->failures[index] = xstrdup(error.message);
    if (loader->options->input_size == 0)
        example_free(example);

    pthread_mutex_lock(&loader->lock);
    if (warnings.count > 0 && ++loader->warned <= MAX_WARNINGS_SHOWN)
        for (int i = 0; i < warnings.count; i++)
            log_warning("%s: %s", example->sample->mask, warnings.messages[i]);
    loader->bytes += example->pixels ? example_bytes(example) : 0;
    loader->options->progress(loader->options->context, ++loader->done, loader->corpus->count);
    pthread_mutex_unlock(&loader->lock);
}

static bool check_outcome(const Loader *loader, Problems *problems, Error *error)
{
    size_t count = loader->corpus->count, bad = 0;
    for (size_t i = 0; i < count; i++) {
        if (loader->failures[i]) {
            problems_add(problems, "%s", loader->failures[i]);
            bad++;
        }
    }
    if (loader->warned > MAX_WARNINGS_SHOWN)
        log_warning("%zu more masks have warnings", loader->warned - MAX_WARNINGS_SHOWN);
    if (loader->bytes > loader->max_bytes)
        return failure(error, ERROR_TOO_LARGE,
                       "the %zu frames need about %zu MiB of memory, and %zu MiB can be spared; "
                       "use fewer frames or a smaller input_size",
                       count, loader->bytes / loader->done * count >> 20, loader->max_bytes >> 20);
    if (bad > 0)
        return failure(error, ERROR_INVALID, "%zu of %zu frames cannot be used", bad, count);
    return true;
}

bool corpus_load(Corpus *corpus, const Dataset *datasets, size_t dataset_count,
                 const CorpusOptions *options, Problems *problems, Error *error)
{
    *corpus = (Corpus){0};
    if (sodium_init() < 0)
        return failure(error, ERROR_SYSTEM, "cannot start libsodium");
    for (size_t i = 0; i < dataset_count; i++)
        for (size_t j = 0; j < datasets[i].count; j++)
            APPEND(corpus->examples, corpus->count) = (Example){.sample = &datasets[i].samples[j]};

    int size = options->input_size ? options->input_size : CHECK_ONLY_SIDE;
    Loader loader = {
        .corpus = corpus,
        .options = options,
        .example_options = {choose_side(size, corpus->count), size / 2, options->foreground},
        .max_bytes = spare_memory(),
        .failures = xcalloc(corpus->count, sizeof(char *)),
        .lock = PTHREAD_MUTEX_INITIALIZER,
    };
    parallel_for(options->threads, corpus->count, load_example, &loader);

    bool ok = check_outcome(&loader, problems, error);
    for (size_t i = 0; i < corpus->count; i++)
        free(loader.failures[i]);
    free(loader.failures);
    return ok;
}

void corpus_free(Corpus *corpus)
{
    for (size_t i = 0; i < corpus->count; i++)
        example_free(&corpus->examples[i]);
    free(corpus->examples);
    *corpus = (Corpus){0};
}

json_t *corpus_describe(const Corpus *corpus)
{
    json_int_t with_masks = 0, with_depth = 0;
    crypto_generichash_state state;
    crypto_generichash_init(&state, NULL, 0, DIGEST_BYTES);
    for (size_t i = 0; i < corpus->count; i++) {
        const Example *example = &corpus->examples[i];
        with_masks += example->sample->mask != NULL;
        with_depth += example->sample->depth != NULL;
        crypto_generichash_update(&state, example->digest, DIGEST_BYTES);
    }

    uint8_t digest[DIGEST_BYTES];
    char hash[2 * DIGEST_BYTES + 1];
    crypto_generichash_final(&state, digest, sizeof digest);
    sodium_bin2hex(hash, sizeof hash, digest, sizeof digest);
    return json_pack("{sI sI sI ss}", "frames", (json_int_t)corpus->count, "with_masks", with_masks,
                     "with_depth", with_depth, "hash", hash);
}

size_t corpus_count_shared(const Corpus *corpus, const Corpus *other)
{
    size_t shared = 0;
    for (size_t i = 0; i < other->count; i++) {
        bool found = false;
        for (size_t j = 0; j < corpus->count && !found; j++)
            found = !memcmp(other->examples[i].digest, corpus->examples[j].digest, DIGEST_BYTES);
        shared += found;
    }
    return shared;
}
