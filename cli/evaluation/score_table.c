#include "cli/evaluation/class_table.h"
#include "cli/evaluation/evaluation.h"

#include <inttypes.h>
#include <stdarg.h>

enum { MOST_LABELS_SHOWN = 20 };

[[gnu::format(printf, 3, 4)]] static void print_figure(const char *name, double fraction, const char *remark,
                                                       ...) {
    va_list values;
    va_start(values, remark);
    printf("%-27s", name);
    fn_print_percent(7, fraction);
    vprintf(remark, values);
    va_end(values);
}

static void print_figures(const fn_comparison *comparison) {
    const fn_overall_scores overall = fn_score_overall(comparison->matrix);
    print_figure("Overall accuracy", overall.oa, "\n");
    if (memchr(comparison->matrix->left_out, true, sizeof comparison->matrix->left_out)) {
        print_figure("AF (mean F1)", overall.af, "  (%.2f with nothing left out)\n", 100 * overall.af_of_all);
        print_figure("mIoU", overall.miou, "  (%.2f with nothing left out)\n", 100 * overall.miou_of_all);
    } else {
        print_figure("AF (mean F1)", overall.af, "\n");
        print_figure("mIoU", overall.miou, "\n");
    }
    print_figure("Boundary F1", fn_mean_boundary_f1(comparison), "  (within %d pixel%s)\n",
                 comparison->tolerance, comparison->tolerance == 1 ? "" : "s");
    print_figure("High-frequency error ratio", fn_detail_share(fn_whole_energy(comparison)), "\n");
    print_figure("  near boundaries", fn_detail_share(comparison->near), "\n");
    print_figure("  away from them", fn_detail_share(comparison->away), "\n");
}

static void print_coverage(const fn_evaluation *evaluation) {
    const fn_comparison *comparison = &evaluation->comparison;
    const fn_confusion *matrix = comparison->matrix;
    const char *joint = "\nThe means cover ";
    int64_t classless = 0;
    for (int index = 0; index < matrix->classes; index++) {
        classless += matrix->pixels[fn_confusion_cell(matrix, index, matrix->classes)];
        if (fn_score_class(matrix, index).in_means) {
            printf("%s%s", joint, evaluation->classes.classes[index].name);
            joint = ", ";
        }
    }
    printf(".\n");
    if (classless)
        printf("At %" PRId64
               " pixels the map is uncertain, or holds a value that is no class's. They count as wrong.\n",
               classless);
    if (comparison->unmapped)
        printf("At %" PRId64 " labelled pixels the map has nodata. They have no score.\n",
               comparison->unmapped);
}

static void print_unlisted(const fn_label_tally *unlisted, bool has_background) {
    if (unlisted->count)
        printf("These labels are no class's, and %s:\n",
               has_background ? "count as the background" : "have no score");
    int64_t others = unlisted->other_pixels;
    for (int i = 0; i < unlisted->count; i++)
        if (i < MOST_LABELS_SHOWN)
            printf("%14" PRId64 " pixels of %s\n", unlisted->counts[i].pixels, unlisted->counts[i].label);
        else
            others += unlisted->counts[i].pixels;
    if (others)
        printf("%14" PRId64 " pixels of others\n", others);
}

void fn_print_score_table(const fn_evaluation *evaluation) {
    const fn_comparison *comparison = &evaluation->comparison;
    int scenes = 0;
    for (int i = 0; i < evaluation->pairing.images.count; i++)
        scenes += evaluation->scene_scores[i].pixels > 0;
    printf("Scores in per cent, over %" PRId64 " pixels of %d map%s",
           fn_score_overall(comparison->matrix).pixels, scenes, scenes == 1 ? "" : "s");
    if (comparison->erosion)
        printf(", with the reference's boundaries eroded by %d", comparison->erosion);
    printf("\n\n");
    double boundary_f1[FN_MAX_CLASSES];
    for (int index = 0; index < evaluation->classes.count; index++)
        boundary_f1[index] = fn_boundary_f1(comparison, index);
    fn_print_class_table(comparison->matrix, evaluation->classes.classes, boundary_f1);
    printf("\n");
    print_figures(comparison);
    print_coverage(evaluation);
    print_unlisted(&evaluation->unlisted, evaluation->background >= 0);
}
