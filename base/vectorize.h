/* For plain loops that the compiler can vectorise: builds a function twice, and lets the loader
 * pick the copy that the processor can run. Both copies give the same result. */
#pragma once

#if defined(__x86_64__) && !defined(__SANITIZE_THREAD__)
#define VECTOR_CLONES __attribute__((target_clones("avx2", "default")))
#else
#define VECTOR_CLONES
#endif
