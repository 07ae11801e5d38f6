/* The card against the CPU, and against itself. */
#include <math.h>
#include <stdio.h>
#include <string.h>

#include "base/memory.h"
#include "tests/gpu/probe.h"
#include "tests/unit/augment_checks.h"
#include "tests/unit/interpreter.h"
#include "tests/unit/model_checks.h"

/* Shares of the largest value, and of all pixels. */
static const double EXACT_TOLERANCE = 1e-3, ROUNDED_TOLERANCE = 0.1, MAX_FLIPPED = 0.01;

enum {
    REPLAYS = 2 /* the second shows whether a recording kept the first one's input */
};

static bool rounds(const Request *request)
{
    return request->card.precision == PRECISION_BF16;
}

static Twins replayed_and_direct(const Request *request)
{
    Twins twins = {request->card, request->card};
    twins.second.unrecorded = true;
    return twins;
}

static bool card_works(const Request *request)
{
    Error error;
    return device_check(&request->card, &error);
}

/* A failed card is of no more use to this process. So each case is announced, and the driver starts
 * another process after the last that it heard of. */
int check_ops(const Request *request)
{
    Twins twins = replayed_and_direct(request);
    Rounding rounding = rounds(request) ? ROUNDS_TENSORS : ROUNDS_NOTHING;
    int faults = 0;
    for (int i = 0; op_cases[i].name && card_works(request); i++) {
        if (i < request->first || i % request->stride != 0)
            continue;
        printf("case %d: %s\n", i, op_cases[i].name);
        faults += count_wrong_results(&op_cases[i], rounding, &twins, 1);
    }
    return faults;
}

static int check_case(const Request *request, ModelCase test)
{
    Twins twins = replayed_and_direct(request);
    int faults = count_wrong_inferences(test, &twins) + count_wrong_steps(test, &twins);
    printf("%s at %dx%d, batch %d\n", test.architecture->name, test.input_size, test.input_size,
           test.batch);
    return faults;
}

int check_model(const Request *request)
{
    return check_case(request, (ModelCase){request->architecture, request->size, request->batch,
                                           PUBLISHED_OPTIONS});
}

int check_small_models(const Request *request)
{
    ModelCase *cases = small_model_cases(request->max_parameters, request->batch);
    int faults = 0, count = 0;
    for (; cases[count].architecture && card_works(request); count++)
        faults += check_case(request, cases[count]);
    printf("%d faults in %d architectures\n", faults, count);
    free(cases);
    return faults;
}

int check_augmentation(const Request *request)
{
    printf("every kind, at %dx%d\n", request->size, request->size);
    return count_wrong_augmentations(&request->card, request->size);
}

typedef struct {
    Plan *plan;
    Workspace *workspace;
} Network;

static Network network_open(const Model *model, const Request *request, const Device *device)
{
    Plan *plan = model_compile(model, request->batch, device);
    return (Network){plan, workspace_create(plan)};
}

static void network_close(Network network)
{
    workspace_free(network.workspace);
    plan_free(network.plan);
}

static void run_both(const Request *request, int first_frame, Network one, Network other)
{
    uint8_t *images = workspace_input(one.workspace, "image");
    render_images(request, first_frame, images);
    memcpy(workspace_input(other.workspace, "image"), images,
           shape_size(plan_shape(one.plan, "image")));
    workspace_run(one.workspace);
    workspace_run(other.workspace);
}

/* The worse of the logits and the depth. */
static double difference(Network actual, Network expected)
{
    double worst = 0;
    for (const char *const *name = (const char *[]){"logits", "depth", NULL}; *name; name++) {
        size_t size = shape_size(plan_shape(expected.plan, *name));
        if (size > 0)
            worst = fmax(worst, relative_error(workspace_output(actual.workspace, *name),
                                               workspace_output(expected.workspace, *name), size));
    }
    return worst;
}

static double share_flipped(Network actual, Network expected)
{
    const float *ours = workspace_output(actual.workspace, "logits"),
                *theirs = workspace_output(expected.workspace, "logits");
    size_t size = shape_size(plan_shape(expected.plan, "logits")), flipped = 0;
    for (size_t i = 0; i < size; i++)
        flipped += (ours[i] > 0) != (theirs[i] > 0);
    return (double)flipped / size;
}

/* Launched directly, so that it tells something even where recording fails. */
int check_weights(const Request *request)
{
    Twins twins = replayed_and_direct(request);
    Model *model = request_model(request);
    Network card = network_open(model, request, &twins.second),
            cpu = network_open(model, request, &request->cpu);
    run_both(request, 0, card, cpu);
    double off = difference(card, cpu), flipped = share_flipped(card, cpu);
    printf("off by %.2g of the largest value; %.3f%% of mask pixels differ\n", off, 100 * flipped);
    network_close(card);
    network_close(cpu);
    model_free(model);
    return off > (rounds(request) ? ROUNDED_TOLERANCE : EXACT_TOLERANCE) || flipped > MAX_FLIPPED;
}

int check_replay(const Request *request)
{
    Twins twins = replayed_and_direct(request);
    Model *model = request_model(request);
    Network replayed = network_open(model, request, &twins.first),
            direct = network_open(model, request, &twins.second);
    int faults = 0;
    for (int i = 0; i < REPLAYS; i++) {
        run_both(request, i * request->batch, replayed, direct);
        faults += difference(replayed, direct) != 0;
    }
    printf("%d of %d batches differ\n", faults, REPLAYS);
    network_close(replayed);
    network_close(direct);
    model_free(model);
    return faults;
}

int check_learning(const Request *request)
{
    Model *model = request_model(request);
    Step *step = request_step(request, model, &request->card);
    StepSchedule schedule = {.number = 1, .rate = request->rate, .average_share = 0.05f};
    float first = step_run(step, schedule).loss, loss = first, goal = first * request->loss_share;
    while (loss > goal && schedule.number < request->steps && card_works(request)) {
        schedule.number++;
        loss = step_run(step, schedule).loss;
    }
    printf("the loss went from %.3f to %.3f in %d steps\n", first, loss, schedule.number);
    step_free(step);
    model_free(model);
    return !(isfinite(first) && loss > 0 && loss <= goal);
}
