#include "tests/unit/model_checks.h"

#include <math.h>
#include <string.h>

#include "base/random.h"
#include "models/prompt.h"
#include "tests/unit/interpreter.h"
#include "training/step.h"

enum {
    STEPS = 2
};

typedef struct {
    double output, loss, gradient_norm;
    double tensor; /* for the change in one tensor of state */
    double kind;   /* and in all of one kind, such as the weights or their gradients' means */
} Tolerances;

/* Gradients get more room than outputs, since one ReLU or maximum that falls the other way changes
 * them by a step. In 16 bits a single small tensor is checked only for being of the right size. */
static const Tolerances EXACT = {1e-4, 1e-4, 1e-2, 0.1, 0.02};
static const Tolerances ROUNDED = {0.05, 5e-3, 0.1, 2, 0.35};

/* Some gradients are zero but for rounding, so a tensor's change counts as at least this share of
 * what is usual for its kind. */
static const double LEAST_CHANGE = 0.02;

/* One case on one pair of twins, and what has gone wrong so far. */
typedef struct {
    ModelCase test;
    const Device *device;
    Tolerances tolerances;
    int faults;
} Verdict;

static Verdict verdict_for(ModelCase test, const Twins *twins)
{
    return (Verdict){test, &twins->first,
                     twins->first.precision == PRECISION_BF16 ? ROUNDED : EXACT};
}

static void add_fault(Verdict *verdict)
{
    fprintf(stderr, "%s (batch %d, %s, %s): ", verdict->test.architecture->name,
            verdict->test.batch, device_kernels(verdict->device),
            precision_names[verdict->device->precision]);
    verdict->faults++;
}

static void judge(Verdict *verdict, const char *what, double off, double tolerance)
{
    if (!(off <= tolerance)) {
        add_fault(verdict);
        fprintf(stderr, "%s is off by %g\n", what, off);
    }
}

static void judge_twins(Verdict *verdict, bool agree)
{
    Error error = {.message = "the twins' results differ"};
    if (!device_check(verdict->device, &error) || !agree) {
        add_fault(verdict);
        fprintf(stderr, "%s\n", error.message);
    }
}

static Device reference_device(void)
{
    Device cpu;
    Error error;
    if (!device_open(&cpu, "cpu", PRECISION_FP32, 0, &error))
        abort();
    return cpu;
}

/* A new model's zeros and ones would hide whole branches, and its weights are so small that the
 * frame would fade within a few layers. */
static Model *create_model(ModelCase test)
{
    Model *model = model_case_create(test);
    Random random = {2};
    for (size_t t = 0; t < model->state.count; t++) {
        const Tensor *tensor = model->state.tensors[t];
        for (size_t i = 0; i < shape_size(tensor->shape); i++) {
            if (tensor->role == ROLE_WEIGHT)
                tensor->values[i] *= 2;
            else
                tensor->values[i] += random_uniform(&random, -0.3f, 0.3f);
        }
    }
    return model;
}

/* Waves that differ from frame to frame, from 0 to 1 across a square of any size. */
static float wave(Shape shape, size_t offset)
{
    Shape at = shape_position(shape, offset);
    float y = (float)at.h / shape.h, x = (float)at.w / shape.w;
    return 0.5f + 0.5f * sinf((5 + at.n % 5) * x + at.c) * cosf((8 - at.n % 3) * y + at.n);
}

static void draw_frames(uint8_t *images, ModelCase test)
{
    Shape shape = {test.batch, test.input_size, test.input_size, 3};
    Random random = {3};
    for (size_t i = 0; i < shape_size(shape); i++)
        images[i] = 200 * wave(shape, i) + random_below(&random, 56);
}

static void draw_depths(float *depths, Shape shape)
{
    for (size_t i = 0; i < shape_size(shape); i++)
        depths[i] = fmaxf(wave(shape, i) - 0.1f, 0);
}

static const char *const output_names[] = {"logits", "depth"};

typedef struct {
    Plan *plan;
    Workspace *workspace;
} Inference;

static Inference infer(const Model *model, ModelCase test, const Device *device)
{
    Plan *plan = model_compile(model, test.batch, device);
    Workspace *workspace = workspace_create(plan);
    draw_frames(workspace_input(workspace, "image"), test);
    if (test.architecture->takes_prior)
        draw_depths(workspace_input(workspace, "prior"), plan_shape(plan, "prior"));
    workspace_run(workspace);
    return (Inference){plan, workspace};
}

int count_wrong_inferences(ModelCase test, const Twins *twins)
{
    Verdict verdict = verdict_for(test, twins);
    Model *model = create_model(test);
    Device cpu = reference_device();
    Inference runs[] = {infer(model, test, &cpu), infer(model, test, &twins->first),
                        infer(model, test, &twins->second)};

    for (size_t k = 0; k < COUNT_OF(output_names); k++) {
        const char *name = output_names[k];
        size_t size = shape_size(plan_shape(runs[0].plan, name));
        if (size == 0)
            continue;
        const float *expected = workspace_output(runs[0].workspace, name);
        const float *first = workspace_output(runs[1].workspace, name);
        const float *second = workspace_output(runs[2].workspace, name);
        judge_twins(&verdict, memcmp(first, second, size * sizeof *first) == 0);
        judge(&verdict, name, relative_error(first, expected, size), verdict.tolerances.output);
    }
    for (size_t i = 0; i < COUNT_OF(runs); i++) {
        workspace_free(runs[i].workspace);
        plan_free(runs[i].plan);
    }
    model_free(model);
    return verdict.faults;
}

/* A box and a click, which mean all of each frame's mask. */
static void draw_prompts(Batch batch)
{
    size_t size = (size_t)batch.prompt_size * batch.prompt_size * PROMPT_CHANNELS;
    for (int i = 0; i < batch.count; i++) {
        Click click = {0.3f + 0.1f * (i % 5), 0.6f, .positive = true};
        Prompt prompt = {&click, 1, .has_box = i % 2, 0.2f, 0.1f, 0.9f, 0.7f};
        prompt_draw(&prompt, batch.prompt_size, batch.prompts + i * size);
    }
    memcpy(batch.prompted_masks, batch.masks,
           sizeof(float) * batch.count * batch.mask_size * batch.mask_size);
}

static void draw_batch(Batch batch, ModelCase test)
{
    draw_frames(batch.images, test);
    Shape masks = {batch.count, batch.mask_size, batch.mask_size, 1};
    for (size_t i = 0; i < shape_size(masks); i++)
        batch.masks[i] = wave(masks, i) > 0.7f;
    draw_depths(batch.depths, (Shape){batch.count, batch.depth_size, batch.depth_size, 1});
    for (int i = 0; i < batch.count; i++)
        batch.has_mask[i] = i % 3 != 2;
    if (batch.prompts)
        draw_prompts(batch);
}

/* With half of its ReLUs shut, an untrained network's gradient owes more to which ones rounding has
 * flipped than to anything else. Raising the norms' shifts opens most of them. */
static void open_relus(const State *state)
{
    for (size_t t = 0; t < state->count; t++) {
        const Tensor *tensor = state->tensors[t];
        bool is_affine = tensor->role == ROLE_OFFSET && tensor->shape.w == 2;
        for (int c = 0; is_affine && c < tensor->shape.c; c++)
            tensor->values[tensor->shape.c + c] += 1;
    }
}

/* From zeros, AdamW would move each weight by the mere sign of its gradient, however faint. */
static void warm_optimizer(const State *state)
{
    for (size_t t = 0; t < state->count; t++) {
        const Tensor *tensor = state->tensors[t];
        bool is_square = strncmp(tensor->name, "square/", strlen("square/")) == 0;
        for (size_t i = 0; is_square && i < shape_size(tensor->shape); i++)
            tensor->values[i] = 1e-7f;
    }
}

typedef struct {
    Model *model;
    StepResult results[STEPS];
} Training;

/* Only the last step moves the weights, since an untrained network would soon make two runs that
 * differ by rounding differ altogether. */
static Training train(ModelCase test, const Device *device, int steps)
{
    const StepOptions options = {
        .batch = test.batch,
        .trunk_rate = 0.5f,
        .layer_decay = 0.9f,
        .frozen_layers = test.frozen_layers,
        .weight_decay = 0.5f,
        .beta1 = 0.8f,
        .beta2 = 0.9f,
        .clip_norm = 0.5f,
        .depth_weight = 0.5f,
        .presence_weight = 0.05f,
        .prompt_weight = 0.5f,
    };
    Training training = {create_model(test)};
    open_relus(&training.model->state);
    Step *step = step_create(training.model, &options, device);
    warm_optimizer(&training.model->state);
    step_load_state(step);
    draw_batch(step_batch(step), test);
    for (int i = 0; i < steps; i++)
        training.results[i] =
            step_run(step, (StepSchedule){i + 3, i + 1 < steps ? 0 : 1e-2f, 0.4f});
    step_store_state(step);
    step_free(step);
    return training;
}

static bool same_bits(const Training *a, const Training *b)
{
    bool same = memcmp((const void *)a->results, (const void *)b->results, sizeof a->results) == 0;
    for (size_t t = 0; t < a->model->state.count; t++) {
        const Tensor *tensor = a->model->state.tensors[t];
        same &= memcmp(tensor->values, b->model->state.tensors[t]->values,
                       shape_size(tensor->shape) * sizeof(float)) == 0;
    }
    return same;
}

/* Sums of squares, over `size` elements of state. */
typedef struct {
    double change, error, size;
} Drift;

typedef struct {
    const State *start, *expected, *actual;
} States;

static Drift add_drift(Drift drift, States states, size_t t)
{
    const float *start = states.start->tensors[t]->values;
    const float *expected = states.expected->tensors[t]->values;
    const float *actual = states.actual->tensors[t]->values;
    size_t size = shape_size(states.start->tensors[t]->shape);
    for (size_t i = 0; i < size; i++) {
        drift.change += pow(expected[i] - start[i], 2);
        drift.error += pow(actual[i] - expected[i], 2);
    }
    drift.size += size;
    return drift;
}

static const char *const kinds[] = {"mean/", "square/", "average/", "statistics", "parameters"};

static const char *kind_of(const State *state, const Tensor *tensor)
{
    const char *slash = strchr(tensor->name, '/');
    if ((slash ? state_find(state, slash + 1) : tensor)->role == ROLE_STATISTIC)
        return "statistics";
    for (size_t k = 0; k < COUNT_OF(kinds); k++) {
        if (strncmp(tensor->name, kinds[k], strlen(kinds[k])) == 0)
            return kinds[k];
    }
    return "parameters";
}

/* Errors are measured against how far the state moved, which is far less than its values. */
static void judge_kind(Verdict *verdict, States states, const char *kind)
{
    const State *state = states.start;
    Drift all = {0};
    for (size_t t = 0; t < state->count; t++) {
        if (strcmp(kind_of(state, state->tensors[t]), kind) == 0)
            all = add_drift(all, states, t);
    }
    if (all.size > 0)
        judge(verdict, kind, sqrt(all.error / all.change), verdict->tolerances.kind);

    for (size_t t = 0; t < state->count; t++) {
        if (strcmp(kind_of(state, state->tensors[t]), kind) != 0)
            continue;
        Drift one = add_drift((Drift){0}, states, t);
        double least = LEAST_CHANGE * sqrt(all.change * one.size / all.size);
        judge(verdict, state->tensors[t]->name, sqrt(one.error) / fmax(sqrt(one.change), least),
              verdict->tolerances.tensor);
    }
}

static void judge_results(Verdict *verdict, const StepResult *actual, const StepResult *expected)
{
    Tolerances within = verdict->tolerances;
    judge(verdict, "the loss", relative_error(&actual->loss, &expected->loss, 1), within.loss);
    judge(verdict, "the mask's loss", relative_error(&actual->mask_loss, &expected->mask_loss, 1),
          within.loss);
    judge(verdict, "the depth's loss",
          relative_error(&actual->depth_loss, &expected->depth_loss, 1), within.loss);
    judge(verdict, "the gradients' norm",
          relative_error(&actual->gradient_norm, &expected->gradient_norm, 1),
          within.gradient_norm);
}

int count_wrong_steps(ModelCase test, const Twins *twins)
{
    Verdict verdict = verdict_for(test, twins);
    Device cpu = reference_device();
    Training start = train(test, &cpu, 0), expected = train(test, &cpu, STEPS);
    Training first = train(test, &twins->first, STEPS), second = train(test, &twins->second, STEPS);

    judge_twins(&verdict, same_bits(&first, &second));
    for (int i = 0; i < STEPS; i++)
        judge_results(&verdict, &first.results[i], &expected.results[i]);
    States states = {&start.model->state, &expected.model->state, &first.model->state};
    for (size_t k = 0; k < COUNT_OF(kinds); k++)
        judge_kind(&verdict, states, kinds[k]);

    model_free(start.model);
    model_free(expected.model);
    model_free(first.model);
    model_free(second.model);
    return verdict.faults;
}
