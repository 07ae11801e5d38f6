/* Shows the tests what the engine computes, with no imaging around it.
 *
 *     run_model MODEL IMAGES OUT NODE...
 *
 * IMAGES holds a whole number of frames as raw RGB bytes, at the model's input size, and then
 * their priors if it takes any. The named
 * nodes' values, in fp32 and channels last, go to OUT as safetensors. */
#include <stdio.h>
#include <string.h>

#include "base/file.h"
#include "base/log.h"
#include "inference/graph/graph.h"
#include "models/catalog.h"
#include "models/safetensors.h"

/* The names end in NULL. */
static bool keep_nodes(Graph *graph, char **names, Error *error)
{
    for (char **name = names; *name; name++) {
        Node *node = graph_find(graph, *name);
        if (!node)
            return failure(error, ERROR_USAGE, "the graph has no node called %s", *name);
        graph_output(graph, *name, node);
    }
    return true;
}

static State run_plan(const Plan *plan, Bytes images, char **names)
{
    Workspace *workspace = workspace_create(plan);
    size_t pixel_bytes = shape_size(plan_shape(plan, "image"));
    memcpy(workspace_input(workspace, "image"), images.data, pixel_bytes);
    if (images.size > pixel_bytes)
        memcpy(workspace_input(workspace, "prior"), images.data + pixel_bytes,
               images.size - pixel_bytes);
    workspace_run(workspace);

    State results = {0};
    for (char **name = names; *name; name++) {
        Tensor *result = state_add(&results, *name, plan_shape(plan, *name), ROLE_STATISTIC);
        memcpy(result->values, workspace_output(workspace, *name),
               shape_size(result->shape) * sizeof(float));
    }
    workspace_free(workspace);
    return results;
}

static bool run(const Model *model, Bytes images, const char *out, char **names, Error *error)
{
    size_t frame_size = (size_t)model->input_size * model->input_size * 3;
    if (model_needs_prior(model))
        frame_size += sizeof(float) * model_prior_size(model) * model_prior_size(model);
    if (images.size == 0 || images.size % frame_size != 0)
        return failure(error, ERROR_USAGE, "a frame takes %zu bytes", frame_size);
    Device device;
    if (!device_open(&device, "cpu", PRECISION_FP32, 0, error))
        return false;
    Graph *graph = model_graph(model, (int)(images.size / frame_size));
    if (!keep_nodes(graph, names, error)) {
        graph_free(graph);
        return false;
    }
    Plan *plan = plan_compile(graph, &device);
    State results = run_plan(plan, images, names);
    bool ok = safetensors_write(out, &results, NULL, error);
    state_free(&results);
    plan_free(plan);
    return ok;
}

int main(int argc, char **argv)
{
    if (argc < 5) {
        fputs("Usage: run_model MODEL IMAGES OUT NODE...\n", stderr);
        return 2;
    }
    Error error;
    Buffer images = {0};
    Model *model = catalog_open_to_run(argv[1], NULL, &error);
    bool ok = model && file_read(argv[2], SIZE_MAX, &images, &error) &&
              run(model, buffer_bytes(&images), argv[3], argv + 4, &error);
    if (!ok)
        log_error("%s", error.message);
    buffer_free(&images);
    if (model)
        model_free(model);
    return ok ? 0 : 1;
}
