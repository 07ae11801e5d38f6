/* A workspace is made whenever a caller finds none idle, so there are never more of them than
 * callers have been at once. The one used last is used next, since it is the likeliest in cache. */
#include "pipeline/network.h"

#include <pthread.h>

#include "base/memory.h"

struct Network {
    Plan *plan;

    pthread_mutex_t lock;
    Workspace **idle;
    size_t idle_count, workspace_count;
};

Network *network_create(Plan *plan)
{
    Network *network = xmalloc(sizeof *network);
    *network = (Network){plan, PTHREAD_MUTEX_INITIALIZER};
    return network;
}

void network_free(Network *network)
{
    if (!network)
        return;
    for (size_t i = 0; i < network->idle_count; i++)
        workspace_free(network->idle[i]);
    free(network->idle);
    plan_free(network->plan);
    free(network);
}

const Plan *network_plan(const Network *network)
{
    return network->plan;
}

Workspace *network_borrow(Network *network)
{
    pthread_mutex_lock(&network->lock);
    if (network->idle_count == 0) {
        APPEND(network->idle, network->workspace_count) = NULL;
        network->idle[network->idle_count++] = workspace_create(network->plan);
    }
    Workspace *workspace = network->idle[--network->idle_count];
    pthread_mutex_unlock(&network->lock);
    return workspace;
}

void network_return(Network *network, Workspace *workspace)
{
    pthread_mutex_lock(&network->lock);
    network->idle[network->idle_count++] = workspace;
    pthread_mutex_unlock(&network->lock);
}
