#include "cli/batch/share.h"

#include "cli/batch/crew.h"
#include "cli/batch/faults.h"
#include "cli/batch/item.h"
#include "cli/output/json.h"

#include <ctype.h>

enum { TASK_FORMAT = 1 };

/* Two whole numbers with this sign between them. */
static bool parse_pair(const char *text, char sign, int pair[2]) {
    for (int i = 0; i < 2; i++) {
        char *end;
        const long number = strtol(text, &end, 10);
        if (!isdigit((unsigned char)*text) || number >= INT_MAX || *end != (i ? '\0' : sign))
            return false;
        pair[i] = (int)number;
        text = end + 1;
    }
    return true;
}

bool fn_parse_shard(const char *text, int *index, int *count, fn_error *error) {
    int pair[] = {1, 1};
    if (text && !(parse_pair(text, '/', pair) && pair[0] >= 1 && pair[0] <= pair[1]))
        return fn_fail(error, "--shard must be I/N, with I counted from 1 to N, not '%s'", text);
    *index = pair[0], *count = pair[1];
    return true;
}

static fn_sheet *sheet_at(const fn_plan *plan, int position) {
    return &plan->sheets[plan->order[position]];
}

static double pixels_at(const fn_plan *plan, int position) {
    return (double)fn_area(sheet_at(plan, position)->window);
}

fn_share_of_work fn_share_of_shard(const fn_plan *plan, int index, int count) {
    double total = 0, before = 0;
    for (int i = 0; i < plan->order_count; i++)
        total += pixels_at(plan, i);
    fn_share_of_work share = {.part = FN_WHOLE};
    for (int i = 0; i < plan->order_count; before += pixels_at(plan, i++)) {
        const int shard = 1 + fn_min(count - 1, (int)((before + pixels_at(plan, i) / 2) / total * count));
        share.first += shard < index;
        share.end += shard <= index;
    }
    return share;
}

/* Fills in the context, and says whether the sheet's map must be made. */
static bool is_due(const fn_plan *plan, int position, fn_context *context) {
    fn_sheet *sheet = sheet_at(plan, position);
    if (sheet->fault)
        return false;
    *context = fn_context_of(plan, sheet);
    return fn_item_check(plan, context, nullptr) != FN_FRESH;
}

static json_object *add_task(json_object *tasks, int first, int last) {
    json_object *task = fn_json_append(tasks, json_object_new_object());
    fn_json_put_text(task, "name", CPLSPrintf("%d-%d", first, last));
    return fn_json_put(task, "parts", json_object_new_array());
}

void fn_print_tasks(const fn_plan *plan, CSLConstList flags) {
    char path[FN_MAX_PATH];
    json_object *root = json_object_new_object();
    fn_json_put_whole(root, "format", TASK_FORMAT);
    json_object *arguments = fn_json_put(root, "arguments", json_object_new_array());
    fn_json_append(arguments, json_object_new_string(fn_plan_path(plan, path, FN_PLAN_FILE)));
    for (; flags && *flags; flags++)
        fn_json_append(arguments, json_object_new_string(*flags));
    json_object *tasks = fn_json_put(root, "tasks", json_object_new_array());
    double pixels = 0;
    int first = 0;
    for (int i = 0; i < plan->order_count; i++) {
        fn_context context;
        if (!is_due(plan, i, &context))
            continue;
        const int count = fn_part_count(plan, &context);
        if (pixels > 0 && pixels + pixels_at(plan, i) > (double)plan->task_side * plan->task_side) {
            add_task(tasks, first, i - 1);
            pixels = 0;
        }
        first = pixels > 0 ? first : i;
        pixels = count ? 0 : pixels + pixels_at(plan, i);
        json_object *parts = count ? add_task(tasks, i, i) : nullptr;
        for (int part = 0; part < count; part++)
            if (!fn_has_part(plan, &context, part))
                fn_json_append(parts, json_object_new_string(CPLSPrintf("%d.%d", i, part)));
    }
    if (pixels > 0)
        add_task(tasks, first, plan->order_count - 1);
    puts(json_object_to_json_string_ext(root, FN_JSON_PLAIN));
    json_object_put(root);
}

bool fn_share_of_task(const fn_plan *plan, const char *task, fn_share_of_work *share, fn_error *error) {
    int pair[2];
    if (parse_pair(task, '-', pair) && pair[0] <= pair[1] && pair[1] < plan->order_count) {
        *share = (fn_share_of_work){pair[0], pair[1] + 1, FN_WHOLE};
        return true;
    }
    if (parse_pair(task, '.', pair) && pair[0] < plan->order_count) {
        const fn_context context = fn_context_of(plan, sheet_at(plan, pair[0]));
        *share = (fn_share_of_work){pair[0], pair[0] + 1, pair[1]};
        if (pair[1] < fn_part_count(plan, &context))
            return true;
    }
    return fn_fail(error, "the plan has no task '%s'", task);
}

static int list_chores(const fn_plan *plan, fn_share_of_work share, fn_chore *chores) {
    int count = 0;
    for (int i = share.first; i < share.end; i++) {
        chores[count] = (fn_chore){.part = share.part};
        const fn_context *context = &chores[count].context;
        count += is_due(plan, i, &chores[count].context) &&
                 (share.part == FN_WHOLE || !fn_has_part(plan, context, share.part));
    }
    return count;
}

bool fn_do_share(fn_plan *plan, fn_share_of_work share, fn_sheet_counts *outcome, fn_error *error) {
    fn_chore *chores = malloc((size_t)(share.end - share.first + 1) * sizeof *chores);
    bool *made = calloc((size_t)plan->count, sizeof *made);
    fn_devices devices = {};
    bool ok = (chores && made) || fn_fail_memory(error, "the list of sheets");
    if (share.part == FN_WHOLE)
        fn_remove_leftovers(plan, plan->order + share.first, share.end - share.first, false);
    for (bool again = ok; again;) {
        const int count = list_chores(plan, share, chores);
        ok = !count || ((devices.count || fn_devices_open(&devices, plan->blank, count, error)) &&
                        fn_do_chores(plan, &devices, chores, count, error));
        ok = ok && fn_check_interruption(error);
        again = fn_leave_out_faults(plan) && ok;
        for (fn_chore *chore = chores; chore < chores + count; chore++) {
            bool *was_made = &made[chore->context.sheet - plan->sheets];
            outcome->made += chore->done && !*was_made;
            *was_made |= chore->done;
            outcome->failed += !again && !chore->done;
            if (ok && !again && chore->failure)
                fprintf(stderr, "frednet: %s\n", chore->failure);
            CPLFree(chore->failure);
        }
    }
    fn_devices_close(&devices);
    free(chores);
    free(made);
    return ok;
}
