/* Augmentation on the stand-in for a card, as test_cuda_ops.c runs the ops. */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>

#include <cmocka.h>

#include "tests/unit/augment_checks.h"

static void batches_match_the_cpus(void **unused)
{
    (void)unused;
    Device card;
    Error error;
    if (!device_open(&card, "cuda", PRECISION_BF16, 1, &error))
        fail_msg("%s", error.message);
    assert_int_equal(count_wrong_augmentations(&card, 64), 0);
    card.unrecorded = true;
    assert_int_equal(count_wrong_augmentations(&card, 22), 0); /* the last block is not full */
}

int main(void)
{
    const char *stand_in = getenv("POLYPD_CUDA_LIBRARY");
    if (!stand_in || !*stand_in) {
        puts("cuda augmentation: skipped, since there is no CUDA toolkit");
        return 0;
    }
    const struct CMUnitTest tests[] = {cmocka_unit_test(batches_match_the_cpus)};
    return cmocka_run_group_tests_name("cuda augmentation", tests, NULL, NULL);
}
