#include "training/step.h"

#include <limits.h>
#include <string.h>

#include "base/numbers.h"
#include "models/modules.h"
#include "training/cuda/plugin.h"
#include "training/optimizer.h"

/* Among a seed's random streams, far from those that the feeder and the weights count through. */
static const uint64_t STREAM_LOTS = UINT64_MAX;

struct Step {
    const Model *model;
    StepOptions options;
    int mask_size;
    Plan *plan;
    Workspace *workspace;
};

/* A batch's maps are inputs, unless a card makes them from its draws. */
typedef struct {
    Graph *graph;
    Examples resident;
    const CudaTraining *card; /* NULL for inputs */
    Node *draws, *warped;
} Source;

static Node *add_images(Source *source, int batch, int size)
{
    if (!source->card)
        return graph_input(source->graph, "image", (Shape){batch, size, size, COLOURS}, TYPE_BYTE);
    source->draws = graph_draws(source->graph, batch);
    source->warped = source->card->warp(source->draws, source->resident, size);
    return source->card->images(source->warped, source->draws);
}

static Node *add_masks(const Source *source, Shape shape)
{
    return source->card ? source->card->masks(source->warped, shape.w)
                        : graph_input(source->graph, "masks", shape, TYPE_FLOAT);
}

static Node *add_depths(const Source *source, Shape shape)
{
    return source->card ? source->card->depths(source->draws, source->resident, shape.w)
                        : graph_input(source->graph, "depths", shape, TYPE_FLOAT);
}

static bool trains_prompts(const Model *model, const StepOptions *options)
{
    return model->has_prompts && options->prompt_weight > 0;
}

static Node *add_weighted(Node *loss, Node *other, float weight)
{
    return weight > 0 ? op_add(loss, op_affine(other, weight, 0)) : loss;
}

/* Half the input's size is fine enough to place an outline, at a quarter of the cost. But logits
 * that are finer than their mask would be free to form patterns within its pixels. */
static int choose_mask_size(const Model *model, const Heads *heads)
{
    return max_int(model->input_size / 2, heads->logits ? heads->logits->shape.w : 0);
}

static Node *supervise(const MaskLoss *loss, const Heads *heads, Node *masks, Node *has_mask)
{
    if (!heads->supervised[0])
        return mask_loss(loss, heads->logits, masks, has_mask);
    Node *sum = mask_loss(loss, heads->supervised[0], masks, has_mask);
    int count = 1;
    for (; count < SKIPS && heads->supervised[count]; count++)
        sum = op_add(sum, mask_loss(loss, heads->supervised[count], masks, has_mask));
    return op_affine(sum, 1.0f / count, 0);
}

static Graph *build_graph(Model *model, const StepOptions *options, int *mask_size)
{
    Graph *graph = graph_create();
    Source source = {graph, options->resident, options->resident.count ? cuda_training() : NULL};
    Net net = {.training = true,
               .frozen_layers = options->trunk_rate == 0 ? INT_MAX : options->frozen_layers};
    Node *images = add_images(&source, options->batch, model->input_size);
    Shape prior_shape = {options->batch, model_prior_size(model), model_prior_size(model), 1};
    if (model->architecture->takes_prior || !model->has_depth) { /* or else they are its target */
        Node *depths = add_depths(&source, prior_shape);
        net.prior = model->architecture->takes_prior ? depths : NULL;
    }
    Heads heads = net_build_on(&net, model, images);

    *mask_size = choose_mask_size(model, &heads);
    Shape mask_shape = {options->batch, *mask_size, *mask_size, 1};
    Node *masks = add_masks(&source, mask_shape);
    Node *has_mask = graph_input(graph, "has_mask", (Shape){options->batch, 1, 1, 1}, TYPE_FLOAT);
    Node *of_mask = heads.logits ? supervise(&options->mask_loss, &heads, masks, has_mask)
                                 : graph_scalar(graph, 0);
    Node *of_depth = heads.log_depth
                         ? depth_loss(heads.log_depth, add_depths(&source, heads.log_depth->shape))
                         : graph_scalar(graph, 0);

    Node *loss = add_weighted(of_mask, of_depth, heads.logits ? options->depth_weight : 1);
    if (heads.logits) {
        Node *of_presence = presence_loss(heads.logits, masks, has_mask);
        loss = add_weighted(loss, of_presence, options->presence_weight);
    }
    if (trains_prompts(model, options)) {
        Node *meant = graph_input(graph, "prompted_masks", mask_shape, TYPE_FLOAT);
        Node *of_prompts =
            mask_loss(&options->mask_loss, prompt_decode(&net, heads.skips), meant, has_mask);
        loss = add_weighted(loss, of_prompts, options->prompt_weight);
    }
    graph_output(graph, "loss", loss);
    graph_output(graph, "mask_loss", of_mask);
    graph_output(graph, "depth_loss", of_depth);
    graph_output(graph, "gradient_norm", optimizer_build(&net, &model->state, loss, options));
    free(net.statistics);
    return graph;
}

Step *step_create(Model *model, const StepOptions *options, const Device *device)
{
    int mask_size;
    Plan *plan = plan_compile(build_graph(model, options, &mask_size), device);
    Step *step = xmalloc(sizeof *step);
    *step = (Step){model, *options, mask_size, plan, workspace_create(plan)};
    return step;
}

size_t step_estimate(Model *model, const StepOptions *options)
{
    return plan_estimate(build_graph(model, options, &(int){0}));
}

void step_free(Step *step)
{
    if (!step)
        return;
    workspace_free(step->workspace);
    plan_free(step->plan);
    free(step);
}

void step_load_state(const Step *step)
{
    plan_load_state(step->plan);
}

void step_store_state(const Step *step)
{
    plan_store_state(step->plan);
}

Batch step_batch(Step *step)
{
    Batch batch = {
        .count = step->options.batch,
        .image_size = step->model->input_size,
        .mask_size = step->mask_size,
        .has_mask = workspace_input(step->workspace, "has_mask"),
    };
    if (trains_prompts(step->model, &step->options)) {
        batch.prompt_size = plan_shape(step->plan, "prompts").w;
        batch.prompts = workspace_input(step->workspace, "prompts");
        batch.prompted_masks = workspace_input(step->workspace, "prompted_masks");
    }
    if (step->options.resident.count > 0) {
        batch.draws = workspace_input(step->workspace, "draws");
        return batch;
    }
    batch.depth_size = plan_shape(step->plan, "depths").w;
    batch.images = workspace_input(step->workspace, "image");
    batch.masks = workspace_input(step->workspace, "masks");
    batch.depths = workspace_input(step->workspace, "depths");
    return batch;
}

/* They follow from the step's number, so a resumed run draws the same. */
static void draw_lots(const Step *step, int number)
{
    size_t count = shape_size(plan_shape(step->plan, "lots"));
    if (count == 0)
        return;
    float *lots = workspace_input(step->workspace, "lots");
    Random random = {random_derive(random_derive(step->options.seed, STREAM_LOTS), number)};
    for (size_t i = 0; i < count; i++)
        lots[i] = random_uniform(&random, 0, 1);
}

StepResult step_run(Step *step, StepSchedule schedule)
{
    draw_lots(step, schedule.number);
    optimizer_schedule(step->workspace, &step->options, schedule);
    workspace_run(step->workspace);
    return (StepResult){
        .loss = *workspace_output(step->workspace, "loss"),
        .mask_loss = *workspace_output(step->workspace, "mask_loss"),
        .depth_loss = *workspace_output(step->workspace, "depth_loss"),
        .gradient_norm = *workspace_output(step->workspace, "gradient_norm"),
    };
}

Model *step_averaged_model(const Step *step)
{
    step_store_state(step);
    Model *averaged = model_create_like(step->model);
    for (size_t i = 0; i < averaged->state.count; i++) {
        Tensor *tensor = averaged->state.tensors[i];
        const Tensor *average = optimizer_average(&step->model->state, tensor->name);
        memcpy(tensor->values, average->values, shape_size(tensor->shape) * sizeof(float));
    }
    return averaged;
}
