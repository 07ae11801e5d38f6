#include "training/report/markup.h"

#include <glib.h>

#include "base/memory.h"

void markup(Buffer *page, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    g_autofree char *text = g_markup_vprintf_escaped(format, arguments);
    va_end(arguments);
    buffer_printf(page, "%s", text);
}

/* The first six are Okabe and Ito's, which colour-blind readers can tell apart. */
const char *arm_colour(size_t arm)
{
    static const char *const colours[] = {"#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00",
                                          "#56b4e9", "#332288", "#882255", "#999933", "#555555"};
    return colours[arm % COUNT_OF(colours)];
}

void markup_arm(Buffer *page, size_t arm, const char *name)
{
    markup(page, "<span class='arm'><i style='background:%s'></i>%s</span>", arm_colour(arm), name);
}
