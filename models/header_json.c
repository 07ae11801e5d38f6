/* Jansson spends some 230 bytes on an empty object that takes three to write, so a limit on the
 * text's size alone would bound little. The values are counted before any is built. */
#include "models/header_json.h"

/* An upper bound: every value but the outermost follows a bracket or a comma. */
static size_t count_values(Bytes text)
{
    size_t count = 1;
    bool in_string = false;
    for (size_t i = 0; i < text.size; i++) {
        uint8_t c = text.data[i];
        if (c == '"')
            in_string = !in_string;
        else if (in_string)
            i += c == '\\';
        else
            count += c == '{' || c == '[' || c == ',';
    }
    return count;
}

json_t *header_json_parse(Bytes text, Error *error)
{
    if (count_values(text) > HEADER_JSON_MAX_VALUES) {
        error_set(error, ERROR_TOO_LARGE, "it has more than the limit of %d JSON values",
                  HEADER_JSON_MAX_VALUES);
        return NULL;
    }
    json_error_t fault;
    json_t *json = json_loadb((const char *)text.data, text.size, JSON_REJECT_DUPLICATES, &fault);
    if (json_is_object(json))
        return json;
    error_set(error, ERROR_INVALID, "it is not a JSON object%s%s", json ? "" : ": ", fault.text);
    json_decref(json);
    return NULL;
}
