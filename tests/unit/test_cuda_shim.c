/* The shim is what stands for a card here, so it must catch the faults that it claims to. It needs
 * no toolkit. */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>
#include <signal.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

#include "tests/cuda/shim.c" /* NOLINT(bugprone-suspicious-include): it is in no library */
#include "tests/unit/scratch_file.h"

enum {
    BLOCKS = 2,
    THREADS = 64,
};

typedef enum {
    NO_FAULT,
    SKIPS_BARRIER,
    SKIPS_SHUFFLE,
    LACKS_BARRIER,
    SKIPS_WRITE,
} Fault;

typedef struct {
    float *out;
    Fault fault;
} Arguments;

DECLARE_KERNEL(rotate_kernel, Arguments);

/* Each thread gets the number of its neighbour's successor. */
KERNEL(rotate_kernel)
{
    SHARED(float, numbers, THREADS);
    bool odd_one = threadIdx.x == 5;
    if (!(odd_one && args.fault == SKIPS_WRITE))
        numbers[threadIdx.x] = threadIdx.x;
    if (args.fault != LACKS_BARRIER && !(odd_one && args.fault == SKIPS_BARRIER))
        __syncthreads();
    float number = numbers[(threadIdx.x + 1) % THREADS];
    if (!(odd_one && args.fault == SKIPS_SHUFFLE))
        number = __shfl_xor_sync(0xffffffff, number, 1);
    ON_CARD(args.out)[blockIdx.x * THREADS + threadIdx.x] = number;
}

static float results[BLOCKS * THREADS];

static float *results_on_card(void)
{
    return (float *)((uintptr_t)results | CARD_MARK); /* NOLINT(performance-no-int-to-ptr) */
}

/* A wrong result must be a NaN, which no tolerance lets through. */
static int count_spoilt_results(Fault fault)
{
    shim_launch(&rotate_kernel, BLOCKS, THREADS, &(Arguments){results_on_card(), fault});
    int spoilt = 0;
    for (int i = 0; i < BLOCKS * THREADS; i++) {
        spoilt += isnan(results[i]) != 0;
        assert_true(isnan(results[i]) || results[i] == ((i ^ 1) + 1) % THREADS);
    }
    return spoilt;
}

static void assert_aborts(const char *log, Arguments arguments, const char *complaint)
{
    fflush(NULL);
    pid_t child = fork();
    if (child == 0) {
        setrlimit(RLIMIT_CORE, &(struct rlimit){0});
        if (freopen(log, "w", stderr) && setvbuf(stderr, NULL, _IONBF, 0) == 0)
            shim_launch(&rotate_kernel, BLOCKS, THREADS, &arguments);
        _exit(0);
    }
    int status;
    assert_int_equal(waitpid(child, &status, 0), child);
    assert_true(WIFSIGNALED(status) && WTERMSIG(status) == SIGABRT);
    Buffer said = scratch_file_read(log);
    assert_non_null(memmem(said.data, said.size, complaint, strlen(complaint)));
    buffer_free(&said);
}

static void a_sound_kernel_runs(void **unused)
{
    (void)unused;
    assert_int_equal(count_spoilt_results(NO_FAULT), 0);
}

static void unwritten_shared_memory_is_nan(void **unused)
{
    (void)unused;
    assert_int_equal(count_spoilt_results(SKIPS_WRITE), BLOCKS);
    assert_true(count_spoilt_results(LACKS_BARRIER) > 0);
}

static void a_skipped_barrier_aborts(void **log)
{
    assert_aborts(*log, (Arguments){results_on_card(), SKIPS_BARRIER}, "that others skip");
    assert_aborts(*log, (Arguments){results_on_card(), SKIPS_SHUFFLE}, "that others skip");
}

static void a_host_pointer_aborts(void **log)
{
    assert_aborts(*log, (Arguments){results}, "is no address on the card");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_sound_kernel_runs),
        cmocka_unit_test(unwritten_shared_memory_is_nan),
        TEST_WITH_SCRATCH_FILE(a_skipped_barrier_aborts),
        TEST_WITH_SCRATCH_FILE(a_host_pointer_aborts),
    };
    return cmocka_run_group_tests_name("cuda shim", tests, NULL, NULL);
}
