#include "gdal_plugin/command_guard.h"

#include <stdlib.h>

/* Options may follow the output, so any later argument may be it. */
static const char *find_own_file(const fn_map *map, const char *name, const char *arguments,
                                 const char *end) {
    static const char *const PROGRAMS[] = {"gdal_translate", "gdalwarp", nullptr};
    if (fn_find_word(PROGRAMS, CPLGetFilename(arguments)) < 0)
        return nullptr;
    bool after_map = false;
    for (const char *argument = arguments; argument < end; argument += strlen(argument) + 1) {
        if (after_map && fn_map_uses_file(map, argument))
            return argument;
        after_map |= !strcmp(argument, name);
    }
    return nullptr;
}

bool fn_guard_command(const fn_map *map, const char *name, fn_error *error) {
    size_t bytes = 0;
    char *arguments = fn_command_line(&bytes);
    const char *output = arguments ? find_own_file(map, name, arguments, arguments + bytes) : nullptr;
    if (output)
        fn_error_set(error, "the output %s is a file that the map is made from, and would be destroyed",
                     output);
    free(arguments);
    return !output;
}
