#include "pipeline/runner.h"

#include <pthread.h>
#include <semaphore.h>

#include "base/log.h"
#include "base/memory.h"
#include "pipeline/cards.h"
#include "pipeline/network.h"

struct Runner {
    Device device;
    sem_t cores;

    Network *one_thread;
    Network *all_threads; /* NULL if no frame will have them */

    Cards *cards;     /* instead of those two */
    Cards *for_skips; /* NULL unless some frames are prompted and others are not */
};

/* Held by the one frame, of whichever model, that has every core. */
static pthread_mutex_t all_cores = PTHREAD_MUTEX_INITIALIZER;

static Network *warmed_up(Plan *plan)
{
    Network *network = network_create(plan);
    Workspace *workspace = network_borrow(network);
    workspace_run(workspace);
    network_return(network, workspace);
    return network;
}

/* On the CPU the skips cost nothing: they only stay where they are. */
static void load_on_cpu(Runner *runner, const Model *model, Demand demand)
{
    Device device = runner->device;
    if (!demand.interactive)
        device.threads = 1;
    Plan *plan = model->has_prompts ? model_compile_with_skips(model, 1, &device)
                                    : model_compile(model, 1, &device);
    if (device.threads == 1) {
        runner->one_thread = warmed_up(plan);
    } else {
        runner->all_threads = warmed_up(plan);
        runner->one_thread = network_create(plan_for_one_thread(plan));
    }
}

/* From a card the skips have to be copied, and they are larger than the frame. So a service's
 * batches leave them out, and prompts, which come at a hand's pace, get a lane of their own. */
static bool load_on_cards(Runner *runner, const Model *model, Demand demand, Error *error)
{
    Cards *cards = cards_create(model, &runner->device, demand, error);
    if (!cards)
        return false;
    if (demand.interactive && model->has_prompts) {
        Device first = *cards_first(cards);
        first.any_card = false;
        runner->for_skips = cards_create(model, &first, (Demand){1, 1, 1, .skips = true}, error);
        if (!runner->for_skips) {
            cards_free(cards);
            return false;
        }
    }
    runner->cards = cards;
    runner->device = *cards_first(cards);
    return true;
}

static bool load(Runner *runner, const Model *model, Demand demand, Error *error)
{
    const Device asked = runner->device;
    if (device_is_card(&asked)) {
        if (load_on_cards(runner, model, demand, error))
            return true;
        if (!asked.automatic ||
            !device_open(&runner->device, "cpu", asked.precision, asked.threads, error))
            return false;
        log_warning("using the CPU: no card can run this model");
    }
    load_on_cpu(runner, model, demand);
    return true;
}

Runner *runner_create(const Model *model, const Device *device, Demand demand, Error *error)
{
    Runner *runner = xmalloc(sizeof *runner);
    *runner = (Runner){*device};
    sem_init(&runner->cores, 0, device->threads);
    if (load(runner, model, demand, error))
        return runner;
    runner_free(runner);
    return NULL;
}

void runner_free(Runner *runner)
{
    network_free(runner->one_thread);
    network_free(runner->all_threads);
    cards_free(runner->cards);
    cards_free(runner->for_skips);
    free(runner);
}

const Device *runner_device(const Runner *runner)
{
    return &runner->device;
}

int runner_cards(const Runner *runner)
{
    return runner->cards ? cards_count(runner->cards) : 0;
}

int runner_callers(const Runner *runner)
{
    return runner->device.threads + (runner->cards ? cards_capacity(runner->cards) : 0);
}

bool runner_check(const Runner *runner, Error *error)
{
    return !runner->cards || cards_check(runner->cards, error);
}

void runner_take_core(Runner *runner)
{
    while (sem_wait(&runner->cores) != 0) /* a signal came */
        continue;
}

void runner_return_core(Runner *runner)
{
    sem_post(&runner->cores);
}

static void ask_cpu(const Runner *runner, Question *question, bool alone)
{
    alone = alone && runner->all_threads && pthread_mutex_trylock(&all_cores) == 0;
    Network *network = alone ? runner->all_threads : runner->one_thread;
    Workspace *workspace = network_borrow(network);
    answer_ask(workspace, 0, question->frame, question->prior);
    workspace_run(workspace);
    if (alone)
        pthread_mutex_unlock(&all_cores);
    question_settle(question, answer_at(network_plan(network), workspace, 0));
    network_return(network, workspace);
}

bool runner_ask(Runner *runner, Question *question, bool alone, Error *error)
{
    if (!runner->cards) {
        ask_cpu(runner, question, alone);
        return true;
    }
    Cards *cards = question->wants_skips && runner->for_skips ? runner->for_skips : runner->cards;
    runner_return_core(runner);
    bool ok = cards_ask(cards, question, error);
    runner_take_core(runner);
    return ok;
}
