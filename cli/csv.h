/* CSV files that a spreadsheet can open safely, whatever the files in them are called. */
#pragma once

#include "base/buffer.h"

/* Each adds one field and the comma after it; csv_end_row() turns the last comma into a newline. */
void csv_text(Buffer *csv, const char *text); /* NULL is empty */
void csv_number(Buffer *csv, double number);  /* so is NaN */
void csv_end_row(Buffer *csv);
