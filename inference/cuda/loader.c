#include "inference/cuda/loader.h"

#include <assert.h>
#include <dlfcn.h>
#include <string.h>

#include "base/version.h"

/* Asking the driver first spares a machine without one from mapping a gigabyte of libraries. */
static const char *find_plugin(Error *error)
{
    const char *named = getenv("POLYPD_CUDA_LIBRARY");
    if (named && *named)
        return named;
    if (dlopen("libcuda.so.1", RTLD_LAZY))
        return CUDA_PLUGIN_FILE; /* the executable's run path says where */
    error_set(error, ERROR_NOT_FOUND, CUDA_NO_DRIVER);
    return NULL;
}

const CudaPlugin *cuda_load(Error *error)
{
    const char *path = find_plugin(error);
    if (!path)
        return NULL;
    void *library = dlopen(path, RTLD_NOW | RTLD_LOCAL);
    const CudaPlugin *plugin = library ? dlsym(library, CUDA_PLUGIN_SYMBOL) : NULL;
    if (!plugin) {
        error_set(error, ERROR_UNSUPPORTED, "the CUDA back end does not load: %s", dlerror());
        return NULL;
    }
    if (strcmp(plugin->release, POLYPD_VERSION) != 0) {
        error_set(error, ERROR_UNSUPPORTED, "%s is from polypd %s, and this is %s", path,
                  plugin->release, POLYPD_VERSION);
        return NULL;
    }
    return plugin;
}

const void *cuda_symbol(const char *name)
{
    Error error;
    void *library = dlopen(find_plugin(&error), RTLD_NOW | RTLD_NOLOAD);
    const void *record = library ? dlsym(library, name) : NULL;
    assert(record);
    return record;
}
