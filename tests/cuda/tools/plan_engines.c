/* Compiles every architecture for a card that is not there, with the real cuDNN.
 *
 *     plan_engines DESCRIPTION PRECISION...
 *
 * The description is cuDNN's JSON for the card. A line is printed for each node that is cuDNN's to
 * run: the graph, the op, its type, the form that it should have and the one that it got ("fused",
 * "plain" or "none"), and its workspace in bytes. The runtime and cuBLASLt are the stand-ins, and
 * nothing is run. */
#include <jansson.h>

#include "inference/cuda/libraries/cudnn.h"
#include "inference/cuda/libraries/libraries.h"
#include "inference/cuda/program.h"
#include "training/step.h"

enum {
    TRAINING_BATCH = 16
};

static char title[128];

static void report_stage(const Stage *stage, const Kernel *kernel)
{
    static const char *const type_names[] = {
        [TYPE_FLOAT] = "fp32", [TYPE_BF16] = "bf16", [TYPE_FP16] = "fp16"};
    const Node *node = stage->node;
    const Windowed *setup = kernel->launch == cudnn_kernels->launch ? stage->setup : NULL;
    printf("%s %s %s %s %s %zu\n", title, node->op->name, type_names[factor_type(node)],
           cudnn_should_fuse(stage) ? "fused" : "plain",
           !setup                      ? "none"
           : setup->engine.layer.fused ? "fused"
                                       : "plain",
           setup ? setup->engine.workspace : 0);
}

static void *compile_and_report(const Plan *plan)
{
    Program *program = cuda_backend.compile(plan);
    for (size_t i = 0; i < program->count; i++) {
        const Kernel *kernel = program->kernels[i];
        if (suits_libraries(program->stages[i].node) && kernel->launch != cublas_kernels->launch)
            report_stage(&program->stages[i], kernel);
    }
    return program;
}

static void *instantiate_nothing(const Plan *plan)
{
    (void)plan;
    return NULL;
}

static void plan_model(Model *model, const Device *device)
{
    const char *name = model->architecture->name;
    static const int batches[] = {1, 32};
    for (size_t i = 0; i < COUNT_OF(batches); i++) {
        snprintf(title, sizeof title, "%s inference-%d", name, batches[i]);
        plan_free(plan_compile(model_graph(model, batches[i]), device));
    }
    snprintf(title, sizeof title, "%s training-%d", name, TRAINING_BATCH);
    StepOptions options = {TRAINING_BATCH, .trunk_rate = 1, .clip_norm = 1, .depth_weight = 1};
    step_free(step_create(model, &options, device));
}

static int read_capability(const char *description)
{
    json_t *json = json_loads(description, 0, NULL);
    int capability = (int)json_integer_value(json_object_get(json, "deviceVer")) / 10;
    json_decref(json);
    return capability;
}

static bool describe_card(Card *card, Pool *pool, const char *description)
{
    card->description = descriptor_create(pool, CUDNN_BACKEND_DEVICEPROP_DESCRIPTOR);
    descriptor_set(pool, card->description, CUDNN_ATTR_DEVICEPROP_JSON_REPRESENTATION,
                   CUDNN_TYPE_CHAR, strlen(description), description);
    descriptor_finalize(pool, card->description);
    card->capability = read_capability(description);
    card->half = card->capability >= 80 ? TYPE_BF16 : TYPE_FP16;
    return CUDNN(card, pool->status) && CUBLAS(card, cublasLtCreate(&card->cublas)) &&
           CUDA(card, cudaStreamCreateWithFlags(&card->stream, cudaStreamNonBlocking));
}

int main(int argc, char **argv)
{
    Backend backend = cuda_backend;
    backend.compile = compile_and_report;
    backend.instantiate = instantiate_nothing;
    backend.free_instance = free;
    Card card = {
        .kernels = {&backend, "described", .multiplies_bf16 = true},
        .lock = PTHREAD_MUTEX_INITIALIZER,
        .failing = ATOMIC_FLAG_INIT,
    };

    Error error = {.message = "usage: plan_engines DESCRIPTION PRECISION..."};
    Pool pool = {0};
    bool started = argc > 2 && libraries_check(&error) && describe_card(&card, &pool, argv[1]);
    for (int i = 2; started && i < argc; i++) {
        Device device = {&card.kernels, strcmp(argv[i], "fp32") ? PRECISION_BF16 : PRECISION_FP32,
                         .threads = 1};
        for (const Architecture *const *kind = architectures; *kind; kind++) {
            Model *model = model_create(*kind, (*kind)->input_size, 1);
            plan_model(model, &device);
            model_free(model);
        }
    }
    pool_free(&pool);
    if (card_check(&card, &error) && started)
        return 0;
    fprintf(stderr, "%s\n", error.message);
    return 1;
}
