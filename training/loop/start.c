/* The network that a run starts from. */
#include "training/loop/trainer.h"

#include <stdio.h>
#include <stdlib.h>
#include <strings.h>

/* Until the validation part has chosen. */
enum { FIRST_TILE = 256, FIRST_OVERLAP = 64 };

bool fn_choose_architecture(const fn_training *asked, const char *preset, fn_graph *architecture,
                            fn_error *error) {
    static const char *const SKIPS[] = {
        [FN_SKIP_FCFM] = "fcfm", [FN_SKIP_CONCATENATE] = "concatenate", [FN_SKIP_SUM] = "sum"};
    if (asked->from) {
        *architecture = asked->from->graph;
        return !(asked->preset || asked->skips || asked->no_fdm || asked->no_ffm) ||
               fn_fail(error, "the model of --from decides the network, so --preset, --skips, --no-fdm and "
                              "--no-ffm do not go with it");
    }
    *architecture = (fn_graph){.frequency = asked->no_fdm   ? FN_FREQUENCY_NO_FDM
                                            : asked->no_ffm ? FN_FREQUENCY_NO_FFM
                                                            : FN_FREQUENCY_FULL};
    while (asked->skips && strcasecmp(asked->skips, SKIPS[architecture->skip]) != 0)
        if (++architecture->skip > FN_SKIP_SUM)
            return fn_fail(error, "--skips must be fcfm, concatenate or sum, not '%s'", asked->skips);
    return fn_apply_preset(preset, architecture, error);
}

static bool is_same_name(const char *a, const char *b) {
    return *a && !strcasecmp(a, b);
}

static int band_named(const fn_metadata *about, int bands, const char *name) {
    for (int band = 0; band < bands; band++)
        if (is_same_name(about->bands[band].name, name))
            return band;
    return -1;
}

/* The data's band that stands for one of the model's: by name, else by place, else the last that there is. */
static int band_for(const fn_trainer *trainer, int band) {
    const fn_model *from = trainer->asked->from;
    const int named = band_named(&trainer->about, trainer->data->bands, from->metadata.bands[band].name);
    return named >= 0 ? named : fn_min(band, trainer->data->bands - 1);
}

/* A band that the model never had starts with no effect. */
static void adopt_stem(const fn_trainer *trainer, const fn_unit *ours, const fn_unit *theirs) {
    const size_t taps = (size_t)ours->side * ours->side;
    float *kernel = trainer->parameters.values + fn_parameter_offset(&trainer->parameters, ours->kernel);
    memset(kernel, 0, taps * ours->inputs * ours->outputs * sizeof *kernel);
    for (int band = 0; band < theirs->inputs; band++)
        for (size_t output = 0, to = (size_t)band_for(trainer, band); output < (size_t)ours->outputs;
             output++)
            for (size_t tap = 0; tap < taps; tap++)
                kernel[(output * ours->inputs + to) * taps + tap] +=
                    theirs->kernel[(output * theirs->inputs + band) * taps + tap];
}

/* A class keeps its weights if the model has one of that name. The others start with none. */
static void adopt_head(const fn_trainer *trainer, const fn_unit *ours, const fn_unit *theirs) {
    const fn_parameters *parameters = &trainer->parameters;
    const size_t width = (size_t)ours->inputs;
    float *kernel = parameters->values + fn_parameter_offset(parameters, ours->kernel),
          *bias = parameters->values + fn_parameter_offset(parameters, ours->bias);
    memset(kernel, 0, ours->outputs * width * sizeof *kernel);
    memset(bias, 0, ours->outputs * sizeof *bias);
    int kept = 0;
    for (int k = 0; k < ours->outputs; k++)
        for (int old = theirs->outputs - 1; old >= 0; old--)
            if (is_same_name(trainer->about.classes[k].name,
                             trainer->asked->from->metadata.classes[old].name)) {
                memcpy(kernel + k * width, theirs->kernel + old * width, width * sizeof *kernel);
                bias[k] = theirs->bias[old];
                kept++;
                break;
            }
    fn_trainer_say(trainer, "Classes that the given model knows by name: %d of %d", kept, ours->outputs);
}

/* A model that is fine-tuned keeps the credit for the data that it has seen. */
static bool write_credit(fn_trainer *trainer, fn_error *error) {
    const char *own = trainer->asked->credit ? trainer->asked->credit : "",
               *old = trainer->asked->from ? trainer->asked->from->metadata.credit : "";
    const size_t size = strlen(own) + strlen(old) + 2;
    if (!(trainer->about.credit = trainer->credit = malloc(size)))
        return fn_fail_memory(error, "the model");
    snprintf(trainer->credit, size, "%s%s%s", own, *own && *old ? " " : "", old);
    return true;
}

bool fn_start_parameters(fn_trainer *trainer, fn_error *error) {
    const fn_model *from = trainer->asked->from;
    const fn_graph *graph = &trainer->parameters.graph;
    fn_graph architecture;
    if (!fn_choose_architecture(trainer->asked, trainer->preset, &architecture, error))
        return false;
    architecture.bands = trainer->data->bands;
    architecture.classes = trainer->data->classes;
    trainer->about = trainer->data->about;
    trainer->about.tile = FIRST_TILE;
    trainer->about.overlap = FIRST_OVERLAP;
    if (!write_credit(trainer, error) || !fn_parameters_create(&trainer->parameters, &architecture, error))
        return false;
    fn_parameters_randomise(&trainer->parameters, trainer->asked->seed);
    if (from) {
        if (!fn_parameters_adopt(&trainer->parameters, &from->file, error))
            return false;
        adopt_stem(trainer, &graph->ops[1].unit, &from->graph.ops[1].unit);
        adopt_head(trainer, &graph->ops[graph->count - 1].unit, &from->graph.ops[graph->count - 1].unit);
    }
    return true;
}
