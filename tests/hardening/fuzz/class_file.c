/* The class file of `frednet train --classes`. */
#include "tests/hardening/fuzz/target.h"
#include "training/data/classes.h"

#include <cpl_string.h>

#define PATH "/vsimem/classes.csv"

static void check_classes(const fn_class_list *list) {
    REQUIRE(list->count >= 1 && list->count <= FN_MAX_CLASSES);
    for (int i = 0; i < list->count; i++) {
        const fn_class *class = &list->classes[i];
        REQUIRE(class->value >= 0 && class->value <= FN_MAX_CLASS_VALUE);
        REQUIRE(fn_class_with_value(list, class->value) == i);
        REQUIRE(class->name[0] && CPLIsUTF8(class->name, -1) && fn_class_called(list, class->name) >= 0);
        CPLFree(fn_class_labels(list, i));
    }
    for (const fn_meaning *meaning = list->meanings; meaning < list->meanings + list->meaning_count;
         meaning++)
        REQUIRE(fn_class_of_label(list, meaning->label) == meaning->class);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    CPLSetErrorHandler(CPLQuietErrorHandler);
    VSIFCloseL(VSIFileFromMemBuffer(PATH, (GByte *)data, size, FALSE));
    fn_class_list list = {};
    fn_error error = {""};
    if (accepted(fn_class_file_read(PATH, &list, &error), &error))
        check_classes(&list);
    fn_class_list_free(&list);
    VSIUnlink(PATH);
    return 0;
}
