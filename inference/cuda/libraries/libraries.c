#include "inference/cuda/libraries/libraries.h"

#include "inference/cuda/toolkit.h"

bool cublas_note(Card *card, cublasStatus_t status, const char *call)
{
    if (status != CUBLAS_STATUS_SUCCESS && !card->failed)
        card_fail_in(card, call, cublasLtGetStatusString(status));
    return status == CUBLAS_STATUS_SUCCESS;
}

bool cudnn_note(Card *card, cudnnStatus_t status)
{
    if (status != CUDNN_STATUS_SUCCESS && !card->failed) {
        char detail[256] = "";
        cudnnGetLastErrorString(detail, sizeof detail);
        card_fail(card, "cuDNN reports %s%s%s", cudnnGetErrorString(status), *detail ? ": " : "",
                  detail);
    }
    return status == CUDNN_STATUS_SUCCESS;
}

static void write_library_version(VersionText text, size_t version)
{
    snprintf(text, sizeof(VersionText), "%zu.%zu.%zu", version / 10000, version / 100 % 100,
             version % 100);
}

static void write_cuda_version(VersionText text, int version)
{
    snprintf(text, sizeof(VersionText), version > 0 ? "%d.%d" : "none", version / 1000,
             version % 1000 / 10);
}

bool libraries_check(Error *error)
{
    if (!cudnn_load_parts(error))
        return false;
    if (cudnnGetVersion() >= OLDEST_CUDNN)
        return true;
    VersionText found, oldest;
    write_library_version(found, cudnnGetVersion());
    write_library_version(oldest, OLDEST_CUDNN);
    error_set(error, ERROR_UNSUPPORTED, "cuDNN %s is too old; %s or later is needed", found,
              oldest);
    return false;
}

bool libraries_read_versions(CudaVersions *versions, Error *error)
{
    if (!libraries_check(error))
        return false;
    int driver = 0, runtime = CUDART_VERSION; /* without a driver, the runtime does not answer */
    cudaDriverGetVersion(&driver);
    cudaRuntimeGetVersion(&runtime);
    write_cuda_version(versions->driver, driver);
    write_cuda_version(versions->runtime, runtime);
    write_library_version(versions->cudnn, cudnnGetVersion());
    write_library_version(versions->cublas, cublasLtGetVersion());
    return true;
}

void libraries_open(Card *card)
{
    CUBLAS(card, cublasLtCreate(&card->cublas));
    CUDNN(card, cudnnCreate(&card->cudnn));
}

char *libraries_describe_card(const Card *card, Error *error)
{
    Pool pool = {0};
    Descriptor device = descriptor_create(&pool, CUDNN_BACKEND_DEVICEPROP_DESCRIPTOR);
    descriptor_set(&pool, device, CUDNN_ATTR_DEVICEPROP_DEVICE_ID, CUDNN_TYPE_INT32, 1,
                   &(int32_t){card->index});
    descriptor_finalize(&pool, device);
    int64_t length = descriptor_get(&pool, device, CUDNN_ATTR_DEVICEPROP_JSON_REPRESENTATION,
                                    CUDNN_TYPE_CHAR, 0, NULL);
    char *json = xcalloc(length + 1, 1);
    descriptor_get(&pool, device, CUDNN_ATTR_DEVICEPROP_JSON_REPRESENTATION, CUDNN_TYPE_CHAR,
                   length, json);
    if (!pool_is_sound(&pool)) {
        error_set(error, ERROR_SYSTEM, "cuDNN cannot describe cuda:%d: %s", card->index,
                  cudnnGetErrorString(pool.status));
        free(json);
        json = NULL;
    }
    pool_free(&pool);
    return json;
}
