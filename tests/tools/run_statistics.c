/* Prints the p-values of lists of differences, for tests/test_statistics.py.
 *
 * Standard input is a JSON array of lists, with null for a missing value. For each list the output
 * has the t test's p, Wilcoxon's p, and the first with Holm's correction over all the lists. */
#include "base/json.h"
#include "base/memory.h"
#include "training/study/significance.h"

int main(void)
{
    json_auto_t *lists = json_loadf(stdin, 0, NULL), *results = json_array();
    size_t count = json_array_size(lists);
    g_autofree double *adjusted = xcalloc(count, sizeof *adjusted);
    const json_t *list, *value;
    FOR_EACH (lists, i, list) {
        size_t size = json_array_size(list);
        g_autofree double *differences = xcalloc(size, sizeof *differences);
        FOR_EACH (list, j, value)
            differences[j] = number_or_nan(value);
        adjusted[i] = paired_t_test(differences, size);
        json_array_append_new(results,
                              json_pack("[oo]", json_real_or_null(adjusted[i]),
                                        json_real_or_null(wilcoxon_test(differences, size))));
    }
    holm_adjust(adjusted, count);
    for (size_t i = 0; i < count; i++)
        json_array_append_new(json_array_get(results, i), json_real_or_null(adjusted[i]));
    return json_dumpf(results, stdout, 0) != 0;
}
