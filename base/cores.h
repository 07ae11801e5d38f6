/* How much of the machine this process may use. */
#pragma once

#include <stddef.h>

/* How many cores' worth of time the process's container allows it; infinity without a limit. */
double cpu_quota(void);

/* The cores in its affinity mask, capped by that quota. */
int available_cores(void);

/* What one task may take, in bytes: three quarters of the machine's memory, or its container's. */
size_t spare_memory(void);
