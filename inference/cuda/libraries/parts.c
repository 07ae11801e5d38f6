/* libcudnn is a small loader. It opens the rest of cuDNN on first use, and ends the process if a
 * part is missing. So we open them first, from beside it, and it then finds them loaded. */
#include <dlfcn.h>
#include <string.h>

#include "inference/cuda/libraries/libraries.h"

static const char *const parts[] = {"graph", "engines_precompiled", "engines_runtime_compiled",
                                    "heuristic"};

bool cudnn_load_parts(Error *error)
{
    Dl_info loader;
    dladdr((void *)cudnnCreate, &loader);
    int folder_length = (int)(basename(loader.dli_fname) - loader.dli_fname);
    for (size_t i = 0; i < COUNT_OF(parts); i++) {
        char *path = xasprintf("%.*slibcudnn_%s.so.%d", folder_length, loader.dli_fname, parts[i],
                               CUDNN_MAJOR);
        bool loaded = dlopen(path, RTLD_LAZY);
        free(path);
        if (!loaded) {
            error_set(error, ERROR_UNSUPPORTED, "cuDNN is incomplete: %s", dlerror());
            return false;
        }
    }
    return true;
}
