#include "server/budget.h"

#include <assert.h>

Budget budget_of(size_t limit)
{
    return (Budget){limit, .lock = PTHREAD_MUTEX_INITIALIZER, .changed = PTHREAD_COND_INITIALIZER};
}

static bool has_room(const Budget *budget, size_t amount)
{
    return budget->used + amount <= budget->limit;
}

bool budget_try(Budget *budget, size_t amount)
{
    pthread_mutex_lock(&budget->lock);
    bool taken = has_room(budget, amount);
    if (taken)
        budget->used += amount;
    pthread_mutex_unlock(&budget->lock);
    return taken;
}

void budget_wait(Budget *budget, size_t amount)
{
    pthread_mutex_lock(&budget->lock);
    size_t ticket = budget->next_ticket++;
    while (ticket != budget->serving || (budget->used > 0 && !has_room(budget, amount)))
        pthread_cond_wait(&budget->changed, &budget->lock);
    budget->used += amount;
    budget->serving++;
    pthread_cond_broadcast(&budget->changed);
    pthread_mutex_unlock(&budget->lock);
}

void budget_charge(Budget *budget, size_t amount)
{
    pthread_mutex_lock(&budget->lock);
    budget->used += amount;
    pthread_mutex_unlock(&budget->lock);
}

void budget_return(Budget *budget, size_t amount)
{
    pthread_mutex_lock(&budget->lock);
    assert(amount <= budget->used);
    budget->used -= amount;
    pthread_cond_broadcast(&budget->changed);
    pthread_mutex_unlock(&budget->lock);
}
