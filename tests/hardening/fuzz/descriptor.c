/* The .frednet file, and the paths in it. */
#include "gdal_plugin/descriptor.h"
#include "gdal_plugin/paths.h"
#include "tests/hardening/fuzz/target.h"

#define FOLDER "/vsimem/project/maps"
#define PATH FOLDER "/map.frednet"

/* The linker puts this in GDAL's place, since a name that the fuzzer made up may be a web address. */
// NOLINTNEXTLINE(bugprone-reserved-identifier)
int __wrap_VSIStatExL(const char *path, VSIStatBufL *status, int flags) {
    (void)status, (void)flags;
    return strlen(path) % 2 ? 0 : -1;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    char *text = text_of(data, size);
    fn_descriptor_identify(text);
    free(text);
    VSIFCloseL(VSIFileFromMemBuffer(PATH, (GByte *)data, size, FALSE));
    fn_descriptor descriptor = {};
    fn_error error = {""};
    if (accepted(fn_descriptor_read(PATH, &descriptor, &error), &error)) {
        fn_options options;
        accepted(fn_options_parse(descriptor.options, &options, &error), &error);
        CPLFree(fn_file_in_name(descriptor.imagery));
        REQUIRE(fn_descriptor_write(descriptor, PATH, FOLDER, &error));
    }
    fn_descriptor_free(descriptor);
    VSIUnlink(PATH);
    return 0;
}
