/* Trains below the loop, for the gradient cases and the benchmarks.
 *
 *   learn MODE MODEL DEVICE PRECISION THREADS HEIGHT WIDTH BATCH STEPS [LESSONS RESULTS]
 *
 * LESSONS holds raw floats: rate, beta1, beta2, decay, most_norm, averaging and dice, a weight for each
 * class, and then for each step its pixels and its labels. Without it, they are noise.
 *
 *   steps    Prints each step's loss and gradient norm. Then writes the values, their average and the last
 *            gradients of each tensor to RESULTS, and lists them.
 *   trace    The same, but first for each operation its value, and then the gradient by it.
 *   time     Prints the milliseconds for a patch, after a first step.
 *   profile  Prints those of each kind and size of operation, forward and back.
 */
#include "engine/base/random.h"
#include "engine/device.h"
#include "engine/learning.h"
#include "tests/engine/program.h"

#include <stdio.h>
#include <stdlib.h>

enum { LEVELS = 6 };

typedef struct {
    const fn_learning *learning;
    void *learner;
    fn_parameters parameters;
    fn_course course;
    fn_lesson lesson;
    FILE *lessons, *results;
    double last_seen, *running, seconds[2][FN_OP_KINDS][LEVELS], loss_seconds;
} trial;

static void read_floats(const trial *t, float *to, size_t count) {
    require(fread(to, sizeof *to, count, t->lessons) == count || fn_fail(&error, "the lessons end early"));
}

static void write_floats(const trial *t, const float *from, size_t count) {
    require(fwrite(from, sizeof *from, count, t->results) == count || fn_fail(&error, "cannot write"));
}

static void write_value(void *context, void *learner, int index, bool backward) {
    const trial *t = context;
    const fn_op *op = &t->parameters.graph.ops[index];
    const fn_shape shape = fn_op_shape(op, t->course.patch);
    const size_t count = fn_shape_area(shape) * op->channels * t->course.batch;
    float *planes = malloc(count * sizeof *planes);
    require(planes && t->learning->read_value(learner, index, backward, planes, &error));
    write_floats(t, planes, count);
    free(planes);
    printf("%s %d %s %s %d %d %d %d %d %d\n", backward ? "gradient" : "value", index,
           fn_op_kind_name(op->kind), op->name, op->inputs[0], op->inputs[1], op->inputs[2], op->channels,
           shape.height, shape.width);
}

/* Forward, an operation is seen when it is over, and on the way back when it begins. */
static void note_time(void *context, void *learner, int index, bool backward) {
    (void)learner;
    trial *t = context;
    const fn_op *op = &t->parameters.graph.ops[index];
    double *own = &t->seconds[backward][op->kind][op->level];
    const double now = fn_seconds();
    *(!backward && index > 0 ? own : t->running) += now - t->last_seen;
    t->running = backward ? own : &t->loss_seconds;
    t->last_seen = now;
}

static void print_profile(const trial *t, double patches) {
    for (int backward = 0; backward < 2; backward++) {
        printf("%-10s %7s %7s %7s %7s %7s\n", backward ? "back" : "forward", "1/2", "1/4", "1/8", "1/16",
               "1/32");
        for (int kind = FN_OP_STEM; kind < FN_OP_KINDS; kind++) {
            printf("%-10s", fn_op_kind_name(kind));
            for (int level = 1; level < LEVELS; level++)
                printf(" %7.3f", 1e3 * t->seconds[backward][kind][level] / patches);
            printf("\n");
        }
    }
    printf("loss %.3f; the update is counted with the stem's way back\n", 1e3 * t->loss_seconds / patches);
}

static void write_states(const trial *t) {
    static const fn_state WANTED[] = {FN_STATE_VALUES, FN_STATE_AVERAGE, FN_STATE_GRADIENTS};
    float *block = malloc(t->parameters.count * sizeof *block);
    for (int i = 0; i < FN_COUNT(WANTED); i++) {
        require(block && t->learning->read_state(t->learner, WANTED[i], block, &error));
        for (int k = 0; k < t->parameters.table.count; k++) {
            const fn_tensor *tensor = &t->parameters.table.tensors[k];
            write_floats(t, block + fn_parameter_offset(&t->parameters, tensor->values), tensor->count);
            printf("state %d %s\n", i, tensor->name);
        }
    }
    free(block);
}

static void read_course(trial *t) {
    float numbers[] = {1e-3F, 0.9F, 0.999F, 0.05F, 1, 0.01F, 0};
    for (int k = 0; k < t->parameters.graph.classes; k++)
        t->course.class_weights[k] = 1;
    if (t->lessons) {
        read_floats(t, numbers, FN_COUNT(numbers));
        read_floats(t, t->course.class_weights, (size_t)t->parameters.graph.classes);
    }
    t->lesson.update = (fn_update){0, numbers[0], numbers[1], numbers[2], numbers[3], numbers[4], numbers[5]};
    t->course.dice = numbers[6];
}

static void read_lesson(const trial *t, float *pixels, unsigned char *labels, size_t area) {
    fn_random random = {1};
    for (size_t i = 0; !t->lessons && i < area * t->parameters.graph.bands; i++)
        pixels[i] = (float)fn_random_between(&random, -1, 1);
    if (t->lessons)
        read_floats(t, pixels, area * t->parameters.graph.bands);
    for (size_t i = 0; i < area; i++) {
        float label = (float)fn_random_below(&random, (uint64_t)t->parameters.graph.classes);
        if (t->lessons)
            read_floats(t, &label, 1);
        labels[i] = (unsigned char)label;
    }
}

static void take_steps(trial *t, const fn_device *device, const char *mode, int steps) {
    const size_t area = fn_shape_area(t->course.patch) * t->course.batch,
                 bytes = area * t->parameters.graph.bands * sizeof(float);
    float *pixels = device->backend->allocate(device->index, FN_MEMORY_PIXELS, bytes, &error);
    unsigned char *labels = device->backend->allocate(device->index, FN_MEMORY_PIXELS, area, &error);
    require(pixels && labels);
    t->lesson =
        (fn_lesson){pixels, labels, t->lesson.update, strcmp(mode, "trace") ? nullptr : write_value, t};
    t->running = &t->loss_seconds;
    double started = 0;
    for (int step = t->lessons != nullptr; step <= steps; step++) {
        fn_outcome outcome;
        if (t->lessons || step == 0)
            read_lesson(t, pixels, labels, area);
        if (step == 1 && !strcmp(mode, "profile"))
            t->lesson.observe = note_time;
        if (step == 1)
            started = t->last_seen = fn_seconds();
        t->lesson.update.step++;
        require(t->learning->begin_step(t->learner, &t->lesson, &error) &&
                t->learning->end_step(t->learner, &outcome, &error));
        if (t->lessons)
            printf("step %.17g %.17g\n", outcome.loss, outcome.gradient_norm);
    }
    if (!strcmp(mode, "profile")) {
        *t->running += fn_seconds() - t->last_seen;
        print_profile(t, steps * t->course.batch);
    }
    if (!t->lessons)
        printf("%.4f\n", 1e3 * (fn_seconds() - started) / steps / t->course.batch);
    device->backend->release(device->index, FN_MEMORY_PIXELS, pixels, bytes);
    device->backend->release(device->index, FN_MEMORY_PIXELS, labels, area);
}

int main(int argc, char **argv) {
    require(argc == 10 || argc == 12 || fn_fail(&error, "see the head of learn.c for the arguments"));
    trial t = {.course = {{number(argv[6]), number(argv[7])}, .batch = number(argv[8])}};
    if (argc == 12)
        require(((t.lessons = fopen(argv[10], "rb")) && (t.results = fopen(argv[11], "wb"))) ||
                fn_fail(&error, "cannot open the files"));
    fn_device_request request = {};
    fn_device_choice choice;
    fn_model *model = fn_model_open(argv[2], &error);
    fn_team *team = model ? fn_team_open(number(argv[5]), &error) : nullptr;
    require(team && fn_device_parse(argv[3], argv[4], &request, &error) &&
            fn_parameters_create(&t.parameters, &model->graph, &error));
    require(fn_parameters_adopt(&t.parameters, &model->file, &error));
    fn_lock(&fn_shared);
    require(fn_device_choose(request, model, team, &choice, &error));
    fn_unlock(&fn_shared);
    fprintf(stderr, "%s\n", choice.device.name);
    read_course(&t);
    t.learning = choice.device.backend->learning;
    require((t.learner = t.learning->open(&choice.device, &t.parameters, team, &error)) &&
            t.learning->plan(t.learner, &t.course, &error));
    take_steps(&t, &choice.device, argv[1], number(argv[9]));
    if (t.results) {
        write_states(&t);
        fclose(t.results);
        fclose(t.lessons);
    }
    t.learning->close(t.learner);
    fn_parameters_free(&t.parameters);
    fn_team_close(team);
    fn_model_release(model);
    return EXIT_SUCCESS;
}
