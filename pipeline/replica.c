#include "pipeline/replica.h"

#include <assert.h>

#include "base/memory.h"
#include "base/numbers.h"
#include "inference/lease.h"

enum {
    MAX_SIZES = 6 /* 1, 2, 4 ... 32 */
};

typedef struct {
    const Replica *replica;
    Workspace *workspaces[MAX_SIZES];
} Lane;

struct Replica {
    Device card;
    int size_count;
    int sizes[MAX_SIZES];
    Plan *plans[MAX_SIZES];
    Lane lanes[REPLICA_LANES];
};

static bool add_size(Replica *replica, const Model *model, int size, Demand demand,
                     const Probe *probe, Error *error)
{
    assert(replica->size_count < MAX_SIZES);
    int index = replica->size_count++;
    Plan *plan = demand.skips ? model_compile_with_skips(model, size, &replica->card)
                              : model_compile(model, size, &replica->card);
    replica->plans[index] = plan;
    replica->sizes[index] = size;
    for (Lane *lane = replica->lanes; lane < replica->lanes + demand_lanes(demand); lane++) {
        lane->replica = replica;
        lane->workspaces[index] = workspace_create(plan);
        Agreement agreement;
        if (probe_check(probe, model, &replica->card, plan, lane->workspaces[index], &agreement,
                        error))
            continue;
        if (error->kind == ERROR_INVALID)
            error_prefix(error, "%s disagrees with the CPU in %s, at batch %d",
                         device_kernels(&replica->card),
                         precision_names[model_precision(model, &replica->card)], size);
        return false;
    }
    return true;
}

Replica *replica_create(const Model *model, const Device *card, Demand demand, const Probe *probe,
                        Error *error)
{
    Device lease = *card;
    if (!lease_begin(&lease, error))
        return NULL;
    Replica *replica = xmalloc(sizeof *replica);
    *replica = (Replica){lease};
    for (int size = demand.smallest; add_size(replica, model, size, demand, probe, error);
         size = min_int(2 * size, demand.largest)) {
        if (size == demand.largest)
            return replica;
    }
    replica_free(replica);
    return NULL;
}

void replica_free(Replica *replica)
{
    for (int i = 0; i < replica->size_count; i++) {
        for (int lane = 0; lane < REPLICA_LANES; lane++)
            workspace_free(replica->lanes[lane].workspaces[i]);
        plan_free(replica->plans[i]);
    }
    lease_end(&replica->card);
    free(replica);
}

const Device *replica_device(const Replica *replica)
{
    return &replica->card;
}

void *replica_lane(Replica *replica, int index)
{
    return &replica->lanes[index];
}

/* The leader copies for all, so that the lane never waits for a thread that has no core. */
void replica_answer(void *lane, void *const *questions, int count)
{
    const Replica *replica = ((const Lane *)lane)->replica;
    int index = 0;
    while (replica->sizes[index] < count)
        index++;
    Workspace *workspace = ((const Lane *)lane)->workspaces[index];

    for (int place = 0; place < count; place++) {
        const Question *question = questions[place];
        answer_ask(workspace, place, question->frame, question->prior);
    }
    workspace_run(workspace);
    if (!device_check(&replica->card, &(Error){0}))
        return;
    for (int place = 0; place < count; place++)
        question_settle(questions[place], answer_at(replica->plans[index], workspace, place));
}
