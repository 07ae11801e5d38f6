/* A model on disk: safetensors without the optimiser's tensors, and metadata that says what the
 * tensors are for. docs/weights.md describes the format. */
#pragma once

#include "models/model.h"

#define WEIGHT_FILE_EXTENSION ".safetensors"

/* Writes durably, over any file of that name, and sets the model's version. The provenance must be
 * NULL or a JSON object. Weights that are not finite are refused. */
bool weight_file_save(Model *model, const char *path, Error *error);

/* The model is named after the file, and its provenance is a JSON object, if only "{}". */
Model *weight_file_load(const char *path, Error *error);

/* The version that saving would give the model: a hash of its architecture, input size and
 * weights. */
void weight_file_version(const Model *model, char version[MODEL_VERSION_LENGTH + 1]);

bool weight_file_has_extension(const char *path);

/* The name of the model at this path, to be freed: the file's, without that extension. */
char *weight_file_name(const char *path);
