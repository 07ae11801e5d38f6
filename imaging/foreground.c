#include <string.h>
#include <strings.h>

#include "base/memory.h"
#include "imaging/mask_file.h"

#define DIGITS "0123456789"

static const struct {
    const char *name;
    uint32_t colour;
} named_colours[] = {
    {"black", 0x000000}, {"white", 0xffffff},  {"red", 0xff0000},  {"green", 0x00ff00},
    {"blue", 0x0000ff},  {"yellow", 0xffff00}, {"cyan", 0x00ffff}, {"magenta", 0xff00ff},
};

/* Reads a decimal number up to `limit`, with any spaces around it, and moves past it. */
static bool take_number(const char **text, uint32_t limit, uint32_t *number)
{
    const char *digits = *text + strspn(*text, " ");
    size_t length = strspn(digits, DIGITS);
    if (length == 0 || length > sizeof "65535" - 1)
        return false;
    *number = (uint32_t)strtoul(digits, NULL, 10);
    *text = digits + length + strspn(digits + length, " ");
    return *number <= limit;
}

static bool parse_value(const char *text, uint32_t *value)
{
    return take_number(&text, UINT16_MAX, value) && *text == '\0';
}

static bool parse_triple(const char *text, uint32_t *colour)
{
    *colour = 0;
    for (int band = 0; band < 3; band++) {
        uint32_t value;
        if (!take_number(&text, UINT8_MAX, &value) || *text++ != (band < 2 ? ',' : '\0'))
            return false;
        *colour = *colour << 8 | value;
    }
    return true;
}

static bool parse_hex(const char *text, uint32_t *colour)
{
    text += *text == '#';
    if (strlen(text) != 6 || strspn(text, DIGITS "abcdefABCDEF") != 6)
        return false;
    *colour = (uint32_t)strtoul(text, NULL, 16);
    return true;
}

static bool parse_name(const char *text, uint32_t *colour)
{
    for (size_t i = 0; i < COUNT_OF(named_colours); i++) {
        if (strcasecmp(text, named_colours[i].name) == 0) {
            *colour = named_colours[i].colour;
            return true;
        }
    }
    return false;
}

bool foreground_parse(const char *text, Foreground *foreground, Error *error)
{
    uint32_t value;
    if (strcasecmp(text, "auto") == 0)
        *foreground = (Foreground){FOREGROUND_AUTO};
    else if (parse_value(text, &value))
        *foreground = (Foreground){FOREGROUND_VALUE, value};
    else if (parse_hex(text, &value) || parse_triple(text, &value) || parse_name(text, &value))
        *foreground = (Foreground){FOREGROUND_COLOUR, value};
    else
        return failure(error, ERROR_USAGE,
                       "foreground must be auto, a value from 0 to 65535, or a colour such as red, "
                       "#ff0000 or 255,0,0, not \"%.40s\"",
                       text);
    return true;
}
