#include "base/cores.h"

#include <math.h>
#include <omp.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

/* The `field`th number in a one-line file; 0 if there is none, as for a quota of "max". */
static double number_in_file(const char *path, int field)
{
    char line[64] = "";
    FILE *file = fopen(path, "re");
    if (!file)
        return 0;
    char *cursor = fgets(line, sizeof line, file);
    fclose(file);

    double number = 0;
    for (int i = 0; cursor && i <= field; i++)
        number = strtod(cursor, &cursor);
    return number;
}

double cpu_quota(void)
{
    double quota = number_in_file("/sys/fs/cgroup/cpu.max", 0);
    double period = number_in_file("/sys/fs/cgroup/cpu.max", 1);
    if (quota <= 0) { /* perhaps the first version of control groups */
        quota = number_in_file("/sys/fs/cgroup/cpu/cpu.cfs_quota_us", 0);
        period = number_in_file("/sys/fs/cgroup/cpu/cpu.cfs_period_us", 0);
    }
    return quota > 0 && period > 0 ? quota / period : INFINITY;
}

int available_cores(void)
{
    return (int)fmin(omp_get_num_procs(), ceil(cpu_quota()));
}

size_t spare_memory(void)
{
    double bytes = (double)sysconf(_SC_PHYS_PAGES) * (double)sysconf(_SC_PAGESIZE);
    double quota = number_in_file("/sys/fs/cgroup/memory.max", 0);
    if (quota <= 0)
        quota = number_in_file("/sys/fs/cgroup/memory/memory.limit_in_bytes", 0);
    return (size_t)(0.75 * (quota > 0 ? fmin(bytes, quota) : bytes));
}
