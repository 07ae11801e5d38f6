#include "tests/gpu/probe.h"

#include <err.h>
#include <stdio.h>
#include <string.h>

#include "inference/cuda/loader.h"
#include "tests/unit/model_cases.h"

static int name_card(const Request *request)
{
    Error error;
    CudaVersions versions;
    if (!cuda_load(&error)->read_versions(&versions, &error))
        errx(1, "%s", error.message);
    printf("%s; driver for CUDA %s, runtime %s, cuDNN %s, cuBLASLt %s\n",
           device_kernels(&request->card), versions.driver, versions.runtime, versions.cudnn,
           versions.cublas);
    return 0;
}

static int describe_card(const Request *request)
{
    (void)request;
    Error error;
    char *json = cuda_load(&error)->describe_card(0, &error);
    if (!json)
        errx(1, "%s", error.message);
    puts(json);
    free(json);
    return 0;
}

static const struct {
    const char *name;
    Check *run;
} checks[] = {
    {"card", name_card},
    {"description", describe_card},
    {"augmentation", check_augmentation},
    {"ops", check_ops},
    {"model", check_model},
    {"small-models", check_small_models},
    {"weights", check_weights},
    {"replay", check_replay},
    {"learning", check_learning},
    {"inference", time_inference},
    {"training", time_training},
};

static Check *find_check(const char *name)
{
    for (size_t i = 0; i < sizeof checks / sizeof *checks; i++) {
        if (strcmp(checks[i].name, name) == 0)
            return checks[i].run;
    }
    errx(2, "there is no check called '%s'", name);
}

static const char *setting(char **words, const char *name, const char *otherwise)
{
    size_t length = strlen(name);
    for (; *words; words++) {
        if (strncmp(*words, name, length) == 0 && (*words)[length] == '=')
            return *words + length + 1;
    }
    return otherwise;
}

static Request read_request(char **words)
{
    Request request = {
        .batch = atoi(setting(words, "batch", "2")),
        .tensors = setting(words, "tensors", NULL),
        .first = atoi(setting(words, "first", "0")),
        .stride = atoi(setting(words, "stride", "1")),
        .max_parameters = atoi(setting(words, "max_parameters", "40000000")),
        .steps = atoi(setting(words, "steps", "300")),
        .loss_share = atof(setting(words, "loss_share", "0.5")),
        .rate = atof(setting(words, "rate", "2e-3")),
        .seconds = atof(setting(words, "seconds", "1")),
    };
    bool bf16 = strcmp(setting(words, "precision", "fp32"), "bf16") == 0;
    Error error;
    request.architecture = architecture_find(setting(words, "arch", "polyp-fast"), &error);
    if (!request.architecture || !device_open(&request.cpu, "cpu", PRECISION_FP32, 0, &error) ||
        !device_open(&request.card, "cuda:0", bf16 ? PRECISION_BF16 : PRECISION_FP32, 1, &error))
        errx(1, "%s", error.message);
    const char *size = setting(words, "size", NULL);
    request.size = size ? atoi(size) : small_model_case(request.architecture, 1).input_size;
    return request;
}

int main(int argc, char **argv)
{
    if (argc < 2)
        errx(2, "usage: gpu-probe CHECK [NAME=VALUE]...");
    setlinebuf(stdout); /* a crash must not lose what came before it */
    Check *check = find_check(argv[1]);
    Request request = read_request(argv + 2);
    int faults = check(&request);

    Error error;
    if (!device_check(&request.card, &error))
        errx(1, "%s", error.message);
    return faults > 0;
}
