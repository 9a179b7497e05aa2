#include "cli/estimate.h"
#include "cli/info/describe.h"

static void print_model(const char *path, const fn_model *model) {
    static const char *const FREQUENCY[] = {"", ", without FFM", ", without FDM"};
    static const char *const SKIPS[] = {"", ", skips by concatenation", ", skips by sum"};
    const fn_graph *graph = &model->graph;
    const fn_metadata *about = &model->metadata;
    const int *d = graph->depths;
    char hash[FN_HASH_TEXT];
    fn_hash_text(model->file.hash, hash);
    fn_print_row("Model", "%s%s", path, about->bare ? " (a bare PyTorch export)" : "");
    fn_print_row("Hash", "%s", hash);
    fn_print_row("Network", "width %d, depths %d %d %d %d %d %d %d %d%s%s", graph->width, d[0], d[1], d[2],
                 d[3], d[4], d[5], d[6], d[7], FREQUENCY[graph->frequency], SKIPS[graph->skip]);
    fn_print_row("Size", "%zu parameters, %.3g G multiply-adds per 256 x 256", graph->parameters,
                 fn_graph_multiply_adds(graph, (fn_shape){256, 256}) / 1e9);
    fn_print_row("Takes", "%s %s, in tiles of %d with an overlap of %d", about->type->name,
                 about->gsd > 0 ? CPLSPrintf("at %g m", about->gsd) : "at any resolution", about->tile,
                 about->overlap);
    for (int i = 0; i < graph->bands; i++)
        fn_print_row(i ? "" : "Bands", "%d %s (mean %g, std %g)", i + 1, about->bands[i].name,
                     about->bands[i].mean, about->bands[i].std);
    for (const fn_class *entry = about->classes; entry < about->classes + graph->classes; entry++)
        fn_print_row(entry == about->classes ? "Classes" : "", "%d #%02x%02x%02x %s", entry->value,
                     entry->color[0], entry->color[1], entry->color[2], entry->name);
    if (*about->credit)
        fn_print_row("Credit", "%s", about->credit);
}

bool fn_describe_model(const char *path, CSLConstList option_list, fn_error *error) {
    fn_options options;
    fn_model *model =
        fn_options_parse(option_list, &options, error) ? fn_load_named_model(path, error) : nullptr;
    if (!model)
        return false;
    print_model(path, model);
    const int tile = options.tile > 0 ? options.tile : model->metadata.tile;
    fn_mapper_settings settings = {model, options.device, .threads = options.threads};
    const fn_ratio same = {1, 1};
    fn_mapper *mapper = fn_grid_plan(&settings.grid, (fn_shape){tile, tile}, same, same,
                                     (fn_tiling){tile, 0, options.views}, error)
                            ? fn_mapper_open(&settings, error)
                            : nullptr;
    const fn_device_choice *choice = mapper ? fn_mapper_start(mapper, error) : nullptr;
    double seconds;
    const bool ok = choice && fn_time_tile(settings, &seconds, error);
    if (ok) {
        fn_print_device(choice, options.threads);
        fn_print_row("Time", "%.3g ms per tile of %d x %d", 1e3 * seconds, tile, tile);
    }
    fn_mapper_close(mapper);
    fn_model_release(model);
    return ok;
}
