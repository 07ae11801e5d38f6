/* How much of the machine this process may use. */
#pragma once

/* How many cores' worth of time the process's container allows it; infinity without a limit. */
double cpu_quota(void);

/* The cores in its affinity mask, capped by that quota. */
int available_cores(void);
