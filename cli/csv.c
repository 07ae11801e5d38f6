#include "cli/csv.h"

#include <assert.h>
#include <glib.h>
#include <math.h>
#include <string.h>

static const char FORMULA_STARTS[] = "=+-@\t\r";

void csv_text(Buffer *csv, const char *text)
{
    if (!text || !*text) {
        buffer_printf(csv, ",");
        return;
    }
    g_autoptr(GString) field = g_string_new(strchr(FORMULA_STARTS, *text) ? "'" : "");
    g_autofree char *valid = g_utf8_make_valid(text, -1);
    g_string_append(field, valid);
    g_string_replace(field, "\"", "\"\"", 0);
    buffer_printf(csv, "\"%s\",", field->str);
}

void csv_number(Buffer *csv, double number)
{
    if (isnan(number))
        buffer_printf(csv, ",");
    else
        buffer_printf(csv, "%.10g,", number);
}

void csv_end_row(Buffer *csv)
{
    assert(csv->size > 0 && csv->data[csv->size - 1] == ',');
    csv->data[csv->size - 1] = '\n';
}
