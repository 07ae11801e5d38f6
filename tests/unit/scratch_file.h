/* A temporary file for one test, whose path is the test's state. */
#pragma once

#include "base/buffer.h"

int scratch_file_create(void **state);
int scratch_file_remove(void **state);

#define TEST_WITH_SCRATCH_FILE(test) \
    cmocka_unit_test_setup_teardown(test, scratch_file_create, scratch_file_remove)

/* These abort if the system refuses. */
Buffer scratch_file_read(const char *path);
void scratch_file_write(const char *path, const void *data, size_t size);

/* Flips the bits of the mask in one byte; a second call undoes the first. */
void scratch_file_flip(const char *path, size_t offset, uint8_t mask);
