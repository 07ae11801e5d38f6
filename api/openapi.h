#pragma once

#include <jansson.h>

/* api/openapi.yaml, which is built into the program, as a new JSON document. */
json_t *openapi_document(void);
