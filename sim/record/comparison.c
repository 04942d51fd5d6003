#include "sim/record/comparison.h"

#include "sim/record/sparse_replay.h"

#include <math.h>
#include <string.h>

struct side {
    struct record *record;
    size_t *standing; /* The snapshots that no rollback undid, the latest first. */
    size_t remaining;
    VECTOR(float) values;
    struct sparse_replay sparse;
};

struct comparison_walk {
    struct comparison *comparison;
    double tolerance;
    struct side sides[2];
    struct difference at; /* What is being compared. */
};

static char *find_mismatch(const struct record *a, const struct record *b)
{
    for (size_t v = 0; v < a->variables.count; v++) {
        const struct record_variable *own = &a->variables.items[v];
        const struct record_variable *other = record_find_variable(b, own->name);
        if (!other) return text_format("only %s has the variable '%s'", a->path, own->name);
        if (own->rows != other->rows || own->columns != other->columns)
            return text_format("'%s' is %u x %u in %s, and %u x %u in %s", own->name, own->rows,
                               own->columns, a->path, other->rows, other->columns, b->path);
    }
    if (a->sparse_width == b->sparse_width) return NULL;
    return text_format("embeddings have %u floats in %s, and %u in %s", a->sparse_width, a->path,
                       b->sparse_width, b->path);
}

static struct side side_make(struct record *record)
{
    const uint32_t *updates = record->snapshots.update;
    struct side side = {.record = record,
                        .standing = NEW_UNSET(size_t, record->snapshots.count),
                        .sparse.record = record};
    for (size_t s = record->snapshots.count; s-- > 0;)
        if (side.remaining == 0 || updates[s] < updates[side.standing[side.remaining - 1]])
            side.standing[side.remaining++] = s;
    return side;
}

static double distance(float a, float b)
{
    if (a == b || (isnan(a) && isnan(b))) return 0;
    return isfinite(a) && isfinite(b) ? fabs((double)a - (double)b) : INFINITY;
}

static void note(struct comparison_walk *walk, double size, uint64_t row, uint64_t column,
                 const float pair[2])
{
    struct comparison *comparison = walk->comparison;
    const bool is_first = size > walk->tolerance && !comparison->first.variable;
    const bool is_largest = size > comparison->largest.size;
    if (!is_first && !is_largest) return;
    struct difference difference = walk->at;
    difference.size = size;
    difference.index[0] = row;
    difference.index[1] = column;
    memcpy(difference.values, pair, sizeof difference.values);
    if (is_first) comparison->first = difference;
    if (is_largest) comparison->largest = difference;
}

static bool compare_variable(struct comparison_walk *walk, const struct record_variable *variable)
{
    const size_t count = (size_t)variable->rows * variable->columns;
    for (size_t i = 0; i < 2; i++) {
        struct side *side = &walk->sides[i];
        VECTOR_RESERVE(side->values, count);
        if (!record_read_variable(side->record, record_find_variable(side->record, variable->name),
                                  walk->at.snapshots[i], side->values.items))
            return false;
    }
    walk->at.variable = variable->name;
    walk->at.rank = variable->columns == 1 ? 1 : 2;
    for (size_t k = 0; k < count; k++) {
        const float pair[2] = {walk->sides[0].values.items[k], walk->sides[1].values.items[k]};
        const double size = distance(pair[0], pair[1]);
        if (size > 0) note(walk, size, k / variable->columns, k % variable->columns, pair);
    }
    return true;
}

static void compare_row(struct comparison_walk *walk, uint64_t id)
{
    const float *a = sparse_replay_row(&walk->sides[0].sparse, id);
    const float *b = sparse_replay_row(&walk->sides[1].sparse, id);
    if (!a && !b) return;
    walk->at.is_absent[0] = !a;
    walk->at.is_absent[1] = !b;
    for (uint32_t c = 0; c < walk->sides[0].record->sparse_width; c++) {
        const float pair[2] = {a ? a[c] : 0, b ? b[c] : 0};
        note(walk, a && b ? distance(pair[0], pair[1]) : INFINITY, id, c, pair);
    }
}

/* Rows that neither record has touched since the last pair were compared then. */
static bool compare_sparse(struct comparison_walk *walk)
{
    struct sparse_replay *a = &walk->sides[0].sparse;
    struct sparse_replay *b = &walk->sides[1].sparse;
    if (!sparse_replay_advance(a, walk->at.snapshots[0]) ||
        !sparse_replay_advance(b, walk->at.snapshots[1]))
        return false;
    for (size_t k = 0; k < b->touched.count; k++) VECTOR_PUSH(a->touched, b->touched.items[k]);
    const size_t count = a->touched.count ? ids_sort_unique(a->touched.items, a->touched.count) : 0;
    walk->at.variable = SPARSE_TABLE_NAME;
    walk->at.rank = 2;
    for (size_t k = 0; k < count; k++) compare_row(walk, a->touched.items[k]);
    a->touched.count = b->touched.count = 0;
    return true;
}

static bool compare_snapshots(struct comparison_walk *walk)
{
    const struct record *record = walk->sides[0].record;
    walk->comparison->compared++;
    for (size_t v = 0; v < record->variables.count; v++)
        if (!compare_variable(walk, &record->variables.items[v])) return false;
    return compare_sparse(walk);
}

static bool compare_all(struct comparison_walk *walk)
{
    struct side *a = &walk->sides[0];
    struct side *b = &walk->sides[1];
    while (a->remaining > 0 && b->remaining > 0) {
        walk->at = (struct difference){
            .snapshots = {a->standing[a->remaining - 1], b->standing[b->remaining - 1]}};
        walk->at.update = a->record->snapshots.update[walk->at.snapshots[0]];
        const uint32_t other_update = b->record->snapshots.update[walk->at.snapshots[1]];
        a->remaining -= walk->at.update <= other_update;
        b->remaining -= other_update <= walk->at.update;
        if (walk->at.update == other_update && !compare_snapshots(walk)) return false;
    }
    return true;
}

bool comparison_make(struct comparison *comparison, struct record *const records[2],
                     double tolerance)
{
    *comparison = (struct comparison){.model_mismatch = find_mismatch(records[0], records[1])};
    if (!comparison->model_mismatch)
        comparison->model_mismatch = find_mismatch(records[1], records[0]);
    struct comparison_walk walk = {
        comparison, tolerance, {side_make(records[0]), side_make(records[1])}};
    const bool ok = comparison->model_mismatch || compare_all(&walk);
    for (size_t i = 0; i < 2; i++) {
        const size_t count = records[i]->snapshots.count;
        comparison->last_updates[i] = count ? (int64_t)records[i]->snapshots.update[count - 1] : -1;
        free(walk.sides[i].standing);
        free(walk.sides[i].values.items);
        sparse_replay_free(&walk.sides[i].sparse);
    }
    return ok;
}
