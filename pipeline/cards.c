#include "pipeline/cards.h"

#include "base/log.h"
#include "base/memory.h"
#include "pipeline/batcher.h"

struct Cards {
    Replica **replicas;
    size_t count;
    Batcher *batcher;
    int capacity;
};

/* A card that does not even open, being too old or taken, is passed over. */
static bool add_replicas(Cards *cards, const Model *model, const Device *device, Demand demand,
                         const Probe *probe, Error *error)
{
    int installed = device->any_card ? device_count_cards(error) : 1;
    for (int i = 0; i < installed && (size_t)cards->capacity < demand.frames; i++) {
        Device card = *device;
        bool opened = !device->any_card || device_move_to_card(&card, i, error);
        Replica *replica = opened ? replica_create(model, &card, demand, probe, error) : NULL;
        if (replica) {
            APPEND(cards->replicas, cards->count) = replica;
            cards->capacity += demand_lanes(demand) * demand.largest;
            continue;
        }
        if (error->kind == ERROR_INVALID && installed > 1) /* other failures name their card */
            error_prefix(error, "cuda:%d", i);
        if (opened && !device->automatic)
            return false;
        log_warning("leaving a card out: %s", error->message);
    }
    return cards->count > 0;
}

static Cards *load(const Model *model, const Device *device, Demand demand, Error *error)
{
    Device cpu;
    if (!device_open(&cpu, "cpu", PRECISION_FP32, device->threads, error))
        return NULL;
    Probe probe = probe_create(model, &cpu, demand.largest);
    Cards *cards = xmalloc(sizeof *cards);
    *cards = (Cards){.batcher = batcher_create(replica_answer, demand.largest)};
    bool ok = add_replicas(cards, model, device, demand, &probe, error);
    probe_free(&probe);
    if (!ok) {
        cards_free(cards);
        return NULL;
    }
    /* In this order, consecutive batches go to different cards. */
    for (int lane = 0; lane < demand_lanes(demand); lane++) {
        for (size_t i = 0; i < cards->count; i++)
            batcher_add_lane(cards->batcher, replica_lane(cards->replicas[i], lane));
    }
    return cards;
}

/* A weight file records what the CPU's bf16 costs it, and a card's 16 bits can do worse. */
Cards *cards_create(const Model *model, const Device *device, Demand demand, Error *error)
{
    Cards *cards = load(model, device, demand, error);
    bool chose_bf16 =
        device->precision == PRECISION_AUTO && model_precision(model, device) == PRECISION_BF16;
    if (cards || !chose_bf16 || error->kind != ERROR_INVALID)
        return cards;
    log_warning("trying fp32: %s", error->message);
    Device exact = *device;
    exact.precision = PRECISION_FP32;
    return load(model, &exact, demand, error);
}

void cards_free(Cards *cards)
{
    if (!cards)
        return;
    batcher_free(cards->batcher);
    for (size_t i = 0; i < cards->count; i++)
        replica_free(cards->replicas[i]);
    free(cards->replicas);
    free(cards);
}

int cards_count(const Cards *cards)
{
    return (int)cards->count;
}

const Device *cards_first(const Cards *cards)
{
    return replica_device(cards->replicas[0]);
}

int cards_capacity(const Cards *cards)
{
    return cards->capacity;
}

bool cards_check(const Cards *cards, Error *error)
{
    for (size_t i = 0; i < cards->count; i++) {
        if (!device_check(replica_device(cards->replicas[i]), error))
            return false;
    }
    return true;
}

bool cards_ask(Cards *cards, Question *question, Error *error)
{
    batcher_run(cards->batcher, question);
    return cards_check(cards, error);
}
