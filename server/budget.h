/* A share of memory, counted in bytes or in pixels, that requests take from and give back. */
#pragma once

#include <pthread.h>
#include <stdbool.h>
#include <stddef.h>

typedef struct {
    size_t limit, used;
    size_t next_ticket, serving; /* those who wait are served in order */
    pthread_mutex_t lock;
    pthread_cond_t changed;
} Budget;

Budget budget_of(size_t limit);

/* Takes the amount if there is room for it now. */
bool budget_try(Budget *budget, size_t amount);

/* Waits for room. An amount over the whole limit waits until nothing else is taken. */
void budget_wait(Budget *budget, size_t amount);

/* For memory that is in use already: may overdraw, and then budget_try() refuses even zero. */
void budget_charge(Budget *budget, size_t amount);

void budget_return(Budget *budget, size_t amount);
