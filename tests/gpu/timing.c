/* Our side of the race with bench/gpu_check/peer.py. Each line on standard input asks for one
 * round, and is answered with the mean time of a run, in milliseconds. A run lasts from input in
 * pinned memory to results there. */
#include <stdio.h>

#include "base/clock.h"
#include "tests/gpu/probe.h"

static int answer_rounds(const Request *request, void work(void *), void *context)
{
    for (char line[16]; fgets(line, sizeof line, stdin);) {
        double start = clock_seconds(), elapsed;
        int runs = 0;
        do {
            work(context);
            runs++;
            elapsed = clock_seconds() - start;
        } while (elapsed < request->seconds);

        Error error;
        if (!device_check(&request->card, &error)) /* a failed card is very quick */
            return 1;
        printf("%.6f\n", 1e3 * elapsed / runs);
    }
    return 0;
}

static void infer(void *workspace)
{
    workspace_run(workspace);
}

int time_inference(const Request *request)
{
    Model *model = request_model(request);
    Plan *plan = model_compile(model, request->batch, &request->card);
    Workspace *workspace = workspace_create(plan);
    render_images(request, 0, workspace_input(workspace, "image"));
    int faults = answer_rounds(request, infer, workspace);
    workspace_free(workspace);
    plan_free(plan);
    model_free(model);
    return faults;
}

static void train(void *step)
{
    static StepSchedule schedule = {.rate = 1e-4f, .average_share = 0.01f};
    schedule.number++;
    step_run(step, schedule);
}

int time_training(const Request *request)
{
    Model *model = request_model(request);
    Step *step = request_step(request, model, &request->card);
    int faults = answer_rounds(request, train, step);
    step_free(step);
    model_free(model);
    return faults;
}
