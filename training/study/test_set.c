#include "training/study/test_set.h"

#include <string.h>

void test_sets_name_apart(TestSet *sets, size_t count, const char *const *paths)
{
    bool *shares_name = xcalloc(count, sizeof(bool));
    for (size_t i = 0; i < count; i++) {
        for (size_t j = 0; j < i; j++) {
            if (strcmp(sets[i].dataset.name, sets[j].dataset.name) == 0)
                shares_name[i] = shares_name[j] = true;
        }
    }
    for (size_t i = 0; i < count; i++) {
        if (shares_name[i])
            sets[i].dataset.name = paths[i];
    }
    free(shares_name);
}

void test_sets_find_overlap(TestSet *sets, size_t count, const json_t *provenance, int threads)
{
    for (TestSet *set = sets; set < sets + count; set++) {
        overlap_free(&set->overlap);
        set->overlap = overlap_find(&set->dataset, provenance, threads);
        overlap_warn(&set->overlap, set->dataset.name);
    }
}

void test_sets_free(TestSet *sets, size_t count)
{
    for (TestSet *set = sets; set < sets + count; set++) {
        evaluation_free(&set->evaluation);
        overlap_free(&set->overlap);
        dataset_free(&set->dataset);
    }
    free(sets);
}
