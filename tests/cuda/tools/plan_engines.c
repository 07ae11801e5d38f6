/* Compiles models for a card that is not there, with the real cuDNN.
 *
 *     plan_engines DESCRIPTION PRECISION [ARCHITECTURE]
 *
 * The description is cuDNN's JSON for the card. An architecture is planned at its own size; without
 * one, all are planned as small cases. A line is printed for each node that is cuDNN's to run: the
 * architecture, the graph, the op, its type, the form that it should have and the one that it got
 * ("fused", "plain" or "none"), and its workspace in bytes. The runtime and cuBLASLt are the
 * stand-ins, and nothing is run.
 *
 * cuDNN offers attention only if libcuda.so.1 loads, for which the toolkit's stub will do. */
#include <jansson.h>

#include "inference/cuda/libraries/cudnn.h"
#include "inference/cuda/libraries/libraries.h"
#include "inference/cuda/program.h"
#include "tests/unit/model_cases.h"
#include "training/step.h"

enum {
    TRAINING_BATCH = 16,
    MAX_PARAMETERS = 40 * 1000 * 1000, /* of a small case */
};

static char title[128];

static void report_layer(const Stage *stage, const Kernel *kernel)
{
    static const char *const type_names[] = {
        [TYPE_FLOAT] = "fp32", [TYPE_BF16] = "bf16", [TYPE_FP16] = "fp16"};
    const Node *node = stage->node;
    const Windowed *setup = kernel->launch == cudnn_kernels->launch ? stage->setup : NULL;
    printf("%s %s %s %s %s %zu\n", title, node->op->name, type_names[factor_type(node)],
           cudnn_should_fuse(stage) ? "fused" : "plain",
           !setup               ? "none"
           : setup->layer.fused ? "fused"
                                : "plain",
           setup ? setup->engine.workspace : 0);
}

/* Its workspace is known only with a card. */
static void report_attention(const Node *node, const Kernel *kernel)
{
    printf("%s %s bf16 fused %s 0\n", title, node->op->name,
           kernel->launch == sdpa_kernels->launch ? "fused" : "none");
}

static void *compile_and_report(const Plan *plan)
{
    Program *program = cuda_backend.compile(plan);
    for (size_t i = 0; i < program->count; i++) {
        const Kernel *kernel = program->kernels[i];
        const Node *node = program->stages[i].node;
        if (suits_libraries(node) && kernel->launch != cublas_kernels->launch)
            report_layer(&program->stages[i], kernel);
        else if ((node->op == &attention_op || node->op == &attention_gradient_op) &&
                 suits_sdpa(node))
            report_attention(node, kernel);
    }
    return program;
}

static void *instantiate_nothing(const Plan *plan)
{
    (void)plan;
    return NULL;
}

static void plan_inference(const Model *model, int batch, const Device *device)
{
    snprintf(title, sizeof title, "%s inference-%d", model->architecture->name, batch);
    plan_free(plan_compile(model_graph(model, batch), device));
}

static void plan_training(Model *model, int batch, const Device *device)
{
    snprintf(title, sizeof title, "%s training-%d", model->architecture->name, batch);
    StepOptions options = step_benchmark_options(batch);
    options.prompt_weight = 1;
    step_free(step_create(model, &options, device));
}

static void plan_architecture(const Architecture *architecture, const Device *device)
{
    Model *model = model_case_create(
        (ModelCase){architecture, architecture->input_size, .options = PUBLISHED_OPTIONS});
    plan_inference(model, 1, device);
    plan_inference(model, 32, device);
    plan_training(model, TRAINING_BATCH, device);
    model_free(model);
}

static void plan_small_cases(const Device *device)
{
    ModelCase *cases = small_model_cases(MAX_PARAMETERS, 2);
    for (const ModelCase *test = cases; test->architecture; test++) {
        Model *model = model_case_create(*test);
        plan_training(model, test->batch, device);
        model_free(model);
    }
    free(cases);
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

    Error error = {.message = "usage: plan_engines DESCRIPTION PRECISION [ARCHITECTURE]"};
    Pool pool = {0};
    const Architecture *architecture = argc == 4 ? architecture_find(argv[3], &error) : NULL;
    bool started = (argc == 3 || architecture) && libraries_check(&error) &&
                   describe_card(&card, &pool, argv[1]);
    if (started) {
        Device device = {&card.kernels, strcmp(argv[2], "fp32") ? PRECISION_BF16 : PRECISION_FP32,
                         .threads = 1};
        if (architecture)
            plan_architecture(architecture, &device);
        else
            plan_small_cases(&device);
    }
    pool_free(&pool);
    if (card_check(&card, &error) && started)
        return 0;
    fprintf(stderr, "%s\n", error.message);
    return 1;
}
