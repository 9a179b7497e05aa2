#include "cli/results/outlines.h"

#include "engine/base/growth.h"

/* Node 0 stands for the corners of nodata. It takes whatever is written to it, and is never followed. */
enum { NONE = 0, NO_PATCH = -1 };
/* Clockwise around a point. Arm k lies between the quarters k and k + 1. */
enum { NORTH, EAST, SOUTH, WEST, ARMS };

/* A corner of one patch. */
typedef struct {
    fn_corner at;
    int next;    /* along the ring */
    int sibling; /* in the patch's list, or among the free */
    int twin;    /* the corner of the same value that touches it across the point */
    bool ending;
} node;

/* The nodes at one end of a border: one side's ring arrives along it, and the other's leaves. */
typedef struct {
    int arriving, leaving;
} border_end;

typedef struct {
    int x, value, patch;
    border_end left; /* where the border on its left began */
} run;

typedef struct {
    int parent, renumbered;
    int value, first, last, corners;
    double area;
} patch;

typedef struct {
    const fn_ground *ground;
    fn_outline_taker take;
    void *context;
    run *above, *below;
    patch *patches;
    int patch_count, free_node;
    node *nodes;
    fn_corner *corners;
    size_t *ring_ends;
    size_t node_count, node_capacity, patch_capacity, corner_capacity, ring_capacity;
} tracer;

static int root_of(patch *patches, int index) {
    while (patches[index].parent != index)
        index = patches[index].parent = patches[patches[index].parent].parent;
    return index;
}

static void append(tracer *t, patch *to, int first, int last, int corners) {
    if (!corners)
        return;
    *(to->corners ? &t->nodes[to->last].sibling : &to->first) = first;
    to->last = last;
    to->corners += corners;
}

static void join(tracer *t, int a, int b) {
    a = root_of(t->patches, a);
    b = root_of(t->patches, b);
    if (a == b)
        return;
    patch *older = &t->patches[fn_min(a, b)], *newer = &t->patches[fn_max(a, b)];
    newer->parent = older->parent;
    older->area += newer->area;
    append(t, older, newer->first, newer->last, newer->corners);
}

static int add_node(tracer *t, const run *owner, fn_corner at) {
    if (owner->value == FN_NO_CLASS)
        return NONE;
    const int index = t->free_node ? t->free_node : (int)t->node_count++;
    if (t->free_node)
        t->free_node = t->nodes[index].sibling;
    t->nodes[index] = (node){.at = at};
    append(t, &t->patches[root_of(t->patches, owner->patch)], index, index, 1);
    return index;
}

static void connect(const tracer *t, border_end a, border_end b) {
    t->nodes[a.leaving].next = b.arriving;
    t->nodes[b.leaving].next = a.arriving;
}

/* `quarters` are the runs around a point, clockwise from the top left. `level` is where the border that comes
 * from the west began. */
static void visit_point(tracer *t, run *const quarters[ARMS], fn_corner at, border_end *level) {
    bool is_border[ARMS];
    for (int k = 0; k < ARMS; k++)
        is_border[k] = quarters[k]->value != quarters[(k + 1) % ARMS]->value;
    if (!is_border[EAST] && !is_border[WEST]) {
        quarters[2]->left = quarters[1]->left;
        return;
    }
    border_end ends[ARMS] = {{NONE, NONE}};
    for (int k = 0; k < ARMS; k++) {
        if (!is_border[k])
            continue;
        int out = (k + ARMS - 1) % ARMS;
        while (!is_border[out])
            out = (out + ARMS - 1) % ARMS;
        ends[out].leaving = ends[k].arriving = add_node(t, quarters[k], at);
    }
    for (int k = 0; k < ARMS; k++)
        if (is_border[k] && is_border[(k + ARMS - 1) % ARMS] &&
            quarters[k]->value == quarters[(k + 2) % ARMS]->value)
            t->nodes[ends[k].arriving].twin = ends[(k + 2) % ARMS].arriving;
    if (is_border[NORTH])
        connect(t, quarters[1]->left, ends[NORTH]);
    if (is_border[WEST])
        connect(t, *level, ends[WEST]);
    *level = ends[EAST];
    if (is_border[SOUTH])
        quarters[2]->left = ends[SOUTH];
}

/* Rings were linked as if pixels that touch at a corner were apart. Where both are of this patch, its ring
 * would touch itself, so the two are crossed over. Returns a node of the outer ring. */
static int untangle(const tracer *t, const patch *p) {
    int outer = p->first;
    for (int i = p->first; i; i = t->nodes[i].sibling) {
        t->nodes[i].ending = true;
        outer = t->nodes[i].at.y < t->nodes[outer].at.y ? i : outer;
    }
    for (int i = p->first; i; i = t->nodes[i].sibling) {
        node *own = &t->nodes[i], *twin = &t->nodes[own->twin];
        if (twin->ending) {
            const int next = own->next;
            own->next = twin->next;
            twin->next = next;
        }
        twin->twin = NONE;
    }
    return outer;
}

static bool follow_ring(tracer *t, int start, fn_outline *outline) {
    if (!fn_reserve(&t->ring_ends, &t->ring_capacity, outline->ring_count + 1, sizeof *t->ring_ends))
        return false;
    size_t count = outline->ring_count ? t->ring_ends[outline->ring_count - 1] : 0;
    for (node *n = &t->nodes[start]; n->ending; n = &t->nodes[n->next]) {
        n->ending = false;
        t->corners[count++] = n->at;
    }
    t->corners[count++] = t->nodes[start].at;
    t->ring_ends[outline->ring_count++] = count;
    return true;
}

static bool end_patch(tracer *t, const patch *p, fn_error *error) {
    fn_outline outline = {.value = p->value, .square_metres = p->area};
    /* A ring has at least four corners, and repeats one. */
    bool ok = fn_reserve(&t->corners, &t->corner_capacity, (size_t)p->corners + (size_t)p->corners / 4,
                         sizeof *t->corners) &&
              follow_ring(t, untangle(t, p), &outline);
    for (int i = p->first; ok && i; i = t->nodes[i].sibling)
        ok = !t->nodes[i].ending || follow_ring(t, i, &outline);
    t->nodes[p->last].sibling = t->free_node;
    t->free_node = p->first;
    outline.ring_ends = t->ring_ends;
    outline.corners = t->corners;
    return (ok || fn_fail_memory(error, "a polygon")) && t->take(t->context, &outline, error);
}

/* Ends the patches that the new row does not reach, and moves the others together. */
static bool settle_patches(tracer *t, fn_error *error) {
    for (run *r = t->below; r->x < INT_MAX; r++)
        if (r->patch != NO_PATCH) {
            r->patch = root_of(t->patches, r->patch);
            t->patches[r->patch].renumbered = 0;
        }
    int kept = 0;
    for (int i = 0; i < t->patch_count; i++) {
        patch *p = &t->patches[i];
        if (p->parent == i && p->corners > FN_MOST_CORNERS)
            return fn_fail(
                error,
                "one polygon has over %d corners, more than a GeoPackage holds. Remove specks with "
                "--min-area, or map a part with --aoi",
                FN_MOST_CORNERS);
        if (p->renumbered != NO_PATCH)
            p->renumbered = kept++;
        else if (p->parent == i && !end_patch(t, p, error))
            return false;
    }
    for (run *r = t->below; r->x < INT_MAX; r++)
        if (r->patch != NO_PATCH)
            r->patch = t->patches[r->patch].renumbered;
    for (int i = 0; i < t->patch_count; i++) {
        patch p = t->patches[i];
        if (p.renumbered == NO_PATCH)
            continue;
        p.parent = p.renumbered;
        p.renumbered = NO_PATCH;
        t->patches[p.parent] = p;
    }
    t->patch_count = kept;
    return true;
}

/* Each run begins as a patch of its own. The row gets nodata at both ends, and then a mark. */
static bool store_row(tracer *t, const fn_value_run *runs, int count, int y) {
    if (!fn_reserve(&t->patches, &t->patch_capacity, (size_t)t->patch_count + (size_t)count + 1,
                    sizeof *t->patches))
        return false;
    run *r = t->below;
    *r++ = (run){-1, FN_NO_CLASS, .patch = NO_PATCH};
    for (const fn_value_run *from = runs; from < runs + count; from++, r++) {
        *r = (run){from->x, from->value, .patch = from->value == FN_NO_CLASS ? NO_PATCH : t->patch_count++};
        if (r->patch != NO_PATCH)
            t->patches[r->patch] =
                (patch){r->patch, NO_PATCH, r->value,
                        .area = fn_ground_area(t->ground, from->x, y, from[1].x - from->x)};
    }
    r[0] = (run){runs[count].x, FN_NO_CLASS, .patch = NO_PATCH};
    r[1].x = INT_MAX;
    return true;
}

/* Walks the line between row y and the one above it. */
static bool take_row(tracer *t, const fn_value_run *runs, int count, int y, fn_error *error) {
    run *above = t->below, *below = t->above;
    t->above = above;
    t->below = below;
    if (!store_row(t, runs, count, y))
        return fn_fail_memory(error, "the polygons");
    border_end level = {NONE, NONE};
    for (int x; (x = fn_min(above[1].x, below[1].x)) < INT_MAX;) {
        run *const quarters[ARMS] = {above, above + (above[1].x == x), below + (below[1].x == x), below};
        above = quarters[1];
        below = quarters[2];
        if (above->value == below->value && below->value != FN_NO_CLASS)
            join(t, above->patch, below->patch);
        if (t->node_count > INT_MAX - ARMS ||
            !fn_reserve(&t->nodes, &t->node_capacity, t->node_count + ARMS, sizeof *t->nodes))
            return fn_fail_memory(error, "the polygons");
        visit_point(t, quarters, (fn_corner){x, y}, &level);
    }
    return settle_patches(t, error);
}

bool fn_trace_outlines(fn_class_source source, const fn_ground *ground, fn_outline_taker take, void *context,
                       fn_error *error) {
    const size_t row_bytes = ((size_t)source.width + 3) * sizeof(run);
    const fn_value_run empty = {source.width, FN_NO_CLASS};
    tracer t = {
        ground,         take, context, malloc(row_bytes), malloc(row_bytes), .nodes = calloc(1, sizeof(node)),
        .node_count = 1};
    fn_row_reader reader = {.source = source};
    bool ok = (t.above && t.below && t.nodes && store_row(&t, &empty, 0, -1)) ||
              fn_fail_memory(error, "the polygons");
    for (int y = 0; ok && y < source.height; y++)
        ok = fn_read_row(&reader, error) && take_row(&t, reader.runs, reader.count, y, error);
    ok = ok && take_row(&t, &empty, 0, source.height, error);
    fn_row_reader_free(&reader);
    free(t.above);
    free(t.below);
    free(t.patches);
    free(t.nodes);
    free(t.corners);
    free(t.ring_ends);
    return ok;
}
