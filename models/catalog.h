/* Finding models by name.
 *
 * A model called NAME is the file NAME.safetensors. Shipped ones lie in ../weights or
 * ../share/polypd/models, seen from the executable's folder. A models folder adds to them, and wins
 * where names clash. Wherever `models_dir` is NULL, POLYPD_MODELS_DIR is used if it is set. */
#pragma once

#include "models/model.h"

typedef struct {
    char *name, *path;
} CatalogEntry;

typedef struct {
    CatalogEntry *entries; /* sorted by name */
    size_t count;
    char **folders; /* those that were read, in order */
    size_t folder_count;
} Catalog;

/* Opens no model. On failure there is nothing to free. */
bool catalog_scan(Catalog *catalog, const char *models_dir, Error *error);
bool catalog_scan_folder(Catalog *catalog, const char *folder, Error *error); /* and no other */
void catalog_free(Catalog *catalog);

/* By name only, never as a path. NULL means the default: "polyp" if there is one, or else
 * "polyp-fast". The error lists the known names. */
const CatalogEntry *catalog_find(const Catalog *catalog, const char *name, Error *error);

/* The file that --model means, to be freed: it takes a name, a path, or NULL for the default. */
char *catalog_locate(const char *name_or_path, const char *models_dir, Error *error);

/* Loads that file. */
Model *catalog_open(const char *name_or_path, const char *models_dir, Error *error);

/* The same, or an ensemble: "a+b", with "+flips" to average over mirror images. A model or a file
 * that has a "+" in its own name comes first. */
Model *catalog_open_to_run(const char *text, const char *models_dir, Error *error);
bool catalog_names_ensemble(const char *text, const char *models_dir);

/* Where the folder would keep a model of this name, to be freed. */
char *catalog_path_in(const char *folder, const char *name);

/* The path of the shipped NAME.recipe, to be freed; NULL if there is none. */
char *catalog_recipe_path(const char *name);
