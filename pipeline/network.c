/* A workspace is made whenever a caller finds none idle, so there are never more of them than
 * callers have been at once. The one used last is used next, since it is the likeliest in cache. */
#include "pipeline/network.h"

#include <pthread.h>
#include <string.h>

#include "base/memory.h"

struct Network {
    Plan *plan;
    Size input_size;

    pthread_mutex_t lock;
    Workspace **idle;
    size_t idle_count, workspace_count;
};

Network *network_create(const Model *model, const Device *device)
{
    Network *network = xmalloc(sizeof *network);
    *network = (Network){
        .plan = model_compile(model, 1, device),
        .input_size = {model->input_size, model->input_size},
        .lock = PTHREAD_MUTEX_INITIALIZER,
    };
    Turn warm_up = network_take_turn(network);
    memset(warm_up.input.pixels, 0, size_pixels(network->input_size) * RGB);
    turn_run(&warm_up);
    turn_end(&warm_up);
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

bool network_has_depth(const Network *network)
{
    return plan_shape(network->plan, "depth").w > 0;
}

Turn network_take_turn(Network *network)
{
    pthread_mutex_lock(&network->lock);
    if (network->idle_count == 0) {
        APPEND(network->idle, network->workspace_count) = NULL;
        network->idle[network->idle_count++] = workspace_create(network->plan);
    }
    Workspace *workspace = network->idle[--network->idle_count];
    pthread_mutex_unlock(&network->lock);
    return (Turn){network, workspace, {network->input_size, workspace_input(workspace, "image")}};
}

void turn_run(const Turn *turn)
{
    workspace_run(turn->workspace);
}

void turn_end(Turn *turn)
{
    Network *network = turn->network;
    pthread_mutex_lock(&network->lock);
    network->idle[network->idle_count++] = turn->workspace;
    pthread_mutex_unlock(&network->lock);
    *turn = (Turn){0};
}

Answer turn_answer(const Turn *turn)
{
    return answer_at(turn->network->plan, turn->workspace, 0);
}
