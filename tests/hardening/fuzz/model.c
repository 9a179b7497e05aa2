/* The model file. An input is taken as a whole file, as the header of a file of zeros, and as metadata, since
 * few changes to a whole file would get past its first layer. */
#include "engine/model/model_writer.h"
#include "tests/hardening/fuzz/target.h"

enum { LENGTH_BYTES = 8, ZEROS = 256 << 10, BANDS = 3, CLASSES = 3 };

static void check_metadata(const fn_metadata *about, const fn_graph *graph) {
    REQUIRE(about->tile >= FN_TILE_MULTIPLE && about->tile <= FN_MAX_TILE &&
            !(about->tile % FN_TILE_MULTIPLE));
    REQUIRE(about->overlap >= 0 && about->overlap <= about->tile / 2 && about->gsd >= 0 && about->credit);
    for (int i = 0; i < graph->bands; i++)
        REQUIRE(about->bands[i].name && about->bands[i].std > 0);
    for (int i = 0; i < graph->classes; i++)
        REQUIRE(about->classes[i].name && about->classes[i].value >= 0 &&
                about->classes[i].value <= FN_MAX_CLASS_VALUE);
}

static void read_file(fn_bytes file) {
    fn_error error = {""};
    fn_model *model = fn_model_decode(file, "model", &error);
    if (accepted(model, &error))
        check_metadata(&model->metadata, &model->graph);
    fn_model_release(model);
}

static void read_header(const uint8_t *data, uint64_t size) {
    const fn_bytes file = {calloc(LENGTH_BYTES + size + ZEROS, 1), LENGTH_BYTES + size + ZEROS};
    REQUIRE(file.data);
    memcpy(file.data, &size, LENGTH_BYTES);
    memcpy(file.data + LENGTH_BYTES, data, size);
    read_file(file);
    free(file.data);
}

static void read_metadata(const uint8_t *data, size_t size) {
    const fn_graph graph = {.bands = BANDS, .classes = CLASSES};
    char *text = text_of(data, size);
    fn_metadata about = {};
    fn_error error = {""};
    if (accepted(fn_metadata_open(&about, text, &error) && fn_metadata_read(&about, &graph, &error), &error))
        check_metadata(&about, &graph);
    fn_metadata_free(&about);
    free(text);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    read_file((fn_bytes){(unsigned char *)data, size});
    read_header(data, size);
    read_metadata(data, size);
    return 0;
}
