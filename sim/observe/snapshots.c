#include "sim/observe/snapshots.h"

#include "src/model/gradient.h"

#include <math.h>
#include <string.h>

/* Fewer of a large model, whose losses would otherwise cost as much as its training. */
static uint32_t loss_rows(const struct model *model)
{
    enum { ROWS_MOST = 2048, ROWS_LEAST = 256, PARAMETERS_TIMES_ROWS = 1 << 25 };
    return MAX(ROWS_LEAST, MIN(ROWS_MOST, PARAMETERS_TIMES_ROWS / MAX(1, model->parameter_count)));
}

struct snapshots snapshots_make(const struct plan *plan, struct listener *listeners,
                                bool wants_loss)
{
    const struct layout *layout =
        plan->job.cluster.servers > 0 ? &plan->job.layout : &plan->job.whole;
    return (struct snapshots){.plan = plan,
                              .listeners = listeners,
                              .wants_loss = wants_loss,
                              .layout = layout,
                              .last_parts = NEW_ARRAY(struct parcel *, layout->shard_count),
                              .first_loss = NAN,
                              .best_loss = NAN};
}

static void free_parts(const struct snapshots *snapshots, struct parcel **parts)
{
    for (uint32_t s = 0; s < snapshots->layout->shard_count; s++) parcel_release(parts[s]);
    free(parts);
}

void snapshots_free(struct snapshots *snapshots)
{
    for (size_t i = 0; i < snapshots->partial.count; i++)
        free_parts(snapshots, snapshots->partial.items[i].parts);
    free(snapshots->partial.items);
    free_parts(snapshots, snapshots->last_parts);
    parcel_release(snapshots->parameters);
}

static void copy_rows(struct parcel *to, const struct parcel *from, size_t width)
{
    for (size_t k = 0; from && k < from->shape.ids; k++)
        memcpy(parcel_find_row(to, parcel_ids(from)[k]), parcel_rows(from) + k * width,
               width * sizeof(float));
}

/* `newer`, with the rows that only `older` has. Takes over `newer`. */
static struct parcel *overlay(struct parcel *older, struct parcel *newer, size_t width)
{
    if (!older || !newer || older->shape.ids == 0) return newer;
    struct parcel *both = parcel_union((struct parcel *[]){older, newer}, 2, newer->shape.dense);
    memcpy(parcel_dense(both), parcel_dense(newer), newer->shape.dense * sizeof(float));
    copy_rows(both, older, width);
    copy_rows(both, newer, width);
    parcel_release(newer);
    return both;
}

static double largest_move(const float *from, const float *to, size_t count)
{
    float largest = 0;
    for (size_t i = 0; i < count; i++) {
        const float move = fabsf(to[i] - from[i]);
        largest = move <= largest ? largest : move;
        if (isnan(move)) break;
    }
    return largest;
}

/* The rows of `now` that differ from `before`'s. Raises `*change` to the largest move. */
static struct parcel *changed_rows(const struct model *model, const struct parcel *before,
                                   const struct parcel *now, double *change)
{
    const size_t width = model->embedding;
    VECTOR(uint64_t) ids = {0};
    float *initial = NEW_UNSET(float, width);
    for (size_t k = 0; k < now->shape.ids; k++) {
        const float *row = parcel_rows(now) + k * width;
        const float *old = parcel_find_row(before, parcel_ids(now)[k]);
        if (old && memcmp(old, row, width * sizeof *row) == 0) continue;
        if (!old) model_initial_row(model, parcel_ids(now)[k], initial);
        const double move = largest_move(old ? old : initial, row, width);
        *change = MAX(move, *change);
        VECTOR_PUSH(ids, parcel_ids(now)[k]);
    }
    struct parcel *changed = parcel_new(
        (struct parcel_shape){.ids = (uint32_t)ids.count, .rows = (uint32_t)(ids.count * width)});
    for (size_t k = 0; k < ids.count; k++) {
        parcel_ids(changed)[k] = ids.items[k];
        memcpy(parcel_rows(changed) + k * width, parcel_find_row(now, ids.items[k]),
               width * sizeof(float));
    }
    free(ids.items);
    free(initial);
    return changed;
}

/* Takes over `parameters`. */
static void publish(struct snapshots *snapshots, struct snapshot snapshot,
                    struct parcel *parameters)
{
    const struct plan *plan = snapshots->plan;
    const struct parcel *before = snapshots->parameters;
    const bool is_new_generation =
        snapshots->count == 0 || snapshot.generation != snapshots->latest.generation;
    struct parcel *new_rows = NULL;
    snapshot.loss = NAN;
    if (parameters) {
        double change = before ? largest_move(parcel_dense(before), parcel_dense(parameters),
                                              parameters->shape.dense)
                               : 0;
        new_rows = changed_rows(&plan->model, before, parameters, &change);
        snapshots->last_change = change;
        if (snapshots->wants_loss)
            snapshot.loss =
                model_score(&plan->model, parameters, &plan->corpus->train, loss_rows(&plan->model))
                    .loss;
    }
    snapshot.all = parameters;
    snapshot.new_rows = is_new_generation ? parameters : new_rows;
    if (snapshots->count++ == 0) snapshots->first_loss = snapshot.loss;
    snapshots->best_loss = fmin(snapshots->best_loss, snapshot.loss);
    TELL_LISTENERS(snapshots->listeners, snapshot, &snapshot);
    parcel_release(new_rows);
    parcel_replace(&snapshots->parameters, parameters);
    snapshots->latest = snapshot;
}

static struct partial_snapshot *partial_for(struct snapshots *snapshots,
                                            const struct observation *part)
{
    const bool is_first = part->detail == SNAPSHOT_FIRST;
    for (size_t i = snapshots->partial.count; i-- > 0;) {
        struct partial_snapshot *partial = &snapshots->partial.items[i];
        if (partial->generation == part->count && partial->is_first == is_first &&
            (is_first || partial->update == part->step))
            return partial;
    }
    const uint32_t shards = snapshots->layout->shard_count;
    VECTOR_PUSH(snapshots->partial,
                (struct partial_snapshot){part->count, part->step, is_first, shards,
                                          NEW_ARRAY(struct parcel *, shards)});
    return &snapshots->partial.items[snapshots->partial.count - 1];
}

/* Earlier snapshots that a shard has skipped will never be whole, but their rows still count. */
static void complete(struct snapshots *snapshots, struct partial_snapshot whole, int64_t time_ns)
{
    const size_t width = snapshots->plan->model.embedding;
    struct parcel *parameters = layout_join(snapshots->layout, whole.parts);
    size_t kept = 0;
    for (size_t i = snapshots->partial.count; i-- > 0;) {
        const struct partial_snapshot *other = &snapshots->partial.items[i];
        if (whole.is_first || other->generation != whole.generation ||
            other->update >= whole.update)
            continue;
        for (uint32_t s = 0; s < snapshots->layout->shard_count; s++)
            parameters = overlay(other->parts[s], parameters, width);
    }
    for (size_t i = 0; i < snapshots->partial.count; i++) {
        const struct partial_snapshot other = snapshots->partial.items[i];
        if (other.generation > whole.generation ||
            (other.generation == whole.generation && other.missing > 0 &&
             (whole.is_first || other.update > whole.update)))
            snapshots->partial.items[kept++] = other;
        else
            free_parts(snapshots, other.parts);
    }
    snapshots->partial.count = kept;
    if (!whole.is_first) parameters = overlay(snapshots->parameters, parameters, width);
    publish(snapshots,
            (struct snapshot){
                .update = whole.update, .generation = whole.generation, .time_ns = time_ns},
            parameters);
}

void snapshots_observe(struct snapshots *snapshots, const struct observation *observation)
{
    const uint32_t shard = observation->node;
    if (observation->detail == SNAPSHOT_LAST) {
        parcel_replace(&snapshots->last_parts[shard], observation->parcel);
        if (shard > 0) return;
        snapshots->last_update = observation->step;
        snapshots->last_generation = observation->count;
        return;
    }
    struct partial_snapshot *partial = partial_for(snapshots, observation);
    parcel_replace(&partial->parts[shard], observation->parcel);
    if (shard == 0) partial->update = observation->step;
    if (--partial->missing == 0) complete(snapshots, *partial, observation->time_ns);
}

static bool same_values(const struct parcel *a, const struct parcel *b)
{
    if (!a || !b) return a == b;
    const size_t size = parcel_bytes(&a->shape);
    return size == parcel_bytes(&b->shape) && memcmp(a->storage, b->storage, size - sizeof *a) == 0;
}

void snapshots_finish(struct snapshots *snapshots, int64_t time_ns)
{
    const struct model *model = &snapshots->plan->model;
    struct parcel *initial = model->type ? model->initial : NULL;
    /* A server whose rank was lost took its last values along: the latest snapshot has to do. */
    for (uint32_t s = 0; initial && snapshots->count > 0 && s < snapshots->layout->shard_count; s++)
        if (!snapshots->last_parts[s]) return;
    /* A server that never started has shown nothing, and stands where it would have begun. */
    if (snapshots->count == 0) publish(snapshots, (struct snapshot){0}, parcel_retain(initial));
    for (uint32_t s = 0; s < snapshots->layout->shard_count; s++)
        if (!snapshots->last_parts[s])
            snapshots->last_parts[s] = layout_cut(snapshots->layout, initial, s, ALL_VARIABLES);
    struct parcel *final = layout_join(snapshots->layout, snapshots->last_parts);
    const struct snapshot *latest = &snapshots->latest;
    if (latest->update == snapshots->last_update && same_values(final, snapshots->parameters))
        parcel_release(final);
    else
        publish(snapshots,
                (struct snapshot){.update = snapshots->last_update,
                                  .generation = snapshots->last_generation,
                                  .time_ns = MAX(time_ns, latest->time_ns)},
                final);
}
