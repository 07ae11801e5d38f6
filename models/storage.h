/* A model's tensors as its file holds them: in fp32, or the large ones as int8 with a scale for
 * each channel. In memory they are always fp32. */
#pragma once

#include "base/arena.h"
#include "models/model.h"
#include "models/safetensors.h"

/* Indexed by Storage, and ending in NULL. */
extern const char *const storage_names[];

/* For int8, rounds the weights to what the file will hold, so that the model can be scored as it
 * will be loaded. Doing so again changes nothing. Recorded costs are dropped if weights change. */
void model_set_storage(Model *model, Storage storage);

/* Sorted by name, so that no version depends on the order in which an architecture happens to
 * create its tensors. Values in fp32 are borrowed from the model. */
typedef struct {
    StoredTensor *tensors;
    size_t count;
    Arena arena;
} Contents;

/* All but the optimiser's tensors. A depth model's keep their own storage. */
Contents contents_of(const Model *model);

/* Fills the model's state, and notes its storage. The file must hold those tensors and no others.
 * The caller frees the contents whatever the outcome. */
bool contents_read(Contents *contents, const Safetensors *file, Model *model, Error *error);

void contents_free(Contents *contents);
