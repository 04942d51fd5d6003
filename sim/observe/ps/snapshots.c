#include "sim/observe/ps/snapshots.h"

#include "src/model/gradient.h"

#include <math.h>
#include <string.h>

/* Fewer of a large model, whose losses would otherwise cost as much as its training. */
static uint32_t loss_rows(const struct model *model)
{
    enum { ROWS_MOST = 2048, ROWS_LEAST = 256, PARAMETERS_TIMES_ROWS = 1 << 25 };
    return MAX(ROWS_LEAST, MIN(ROWS_MOST, PARAMETERS_TIMES_ROWS / MAX(1, model->parameter_count)));
}

struct snapshots snapshots_make(const struct job *job, struct listener *listeners, bool wants_loss)
{
    const struct layout *layout = job->cluster.servers > 0 ? &job->layout : &job->whole;
    return (struct snapshots){.job = job,
                              .listeners = listeners,
                              .wants_loss = wants_loss,
                              .layout = layout,
                              .last_parts = NEW_ARRAY(struct payload *, layout->shard_count),
                              .first_loss = NAN,
                              .best_loss = NAN};
}

static void free_parts(const struct snapshots *snapshots, struct payload **parts)
{
    for (uint32_t s = 0; s < snapshots->layout->shard_count; s++) payload_release(parts[s]);
    free(parts);
}

void snapshots_free(struct snapshots *snapshots)
{
    for (size_t i = 0; i < snapshots->partial.count; i++)
        free_parts(snapshots, snapshots->partial.items[i].parts);
    free(snapshots->partial.items);
    free_parts(snapshots, snapshots->last_parts);
    payload_release(snapshots->parameters);
}

static void copy_rows(struct payload *to, const struct payload *from, size_t width)
{
    for (size_t k = 0; from && k < from->shape.ids; k++)
        memcpy(payload_find_row(to, payload_ids(from)[k]), payload_rows(from) + k * width,
               width * sizeof(float));
}

/* `newer`, with the rows that only `older` has. Takes over `newer`. */
static struct payload *overlay(struct payload *older, struct payload *newer, size_t width)
{
    if (!older || !newer || older->shape.ids == 0) return newer;
    struct payload *both = payload_union((struct payload *[]){older, newer}, 2, newer->shape.dense);
    memcpy(payload_dense(both), payload_dense(newer), newer->shape.dense * sizeof(float));
    copy_rows(both, older, width);
    copy_rows(both, newer, width);
    payload_release(newer);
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
static struct payload *changed_rows(const struct model *model, const struct payload *before,
                                    const struct payload *now, double *change)
{
    const size_t width = model->embedding;
    VECTOR(uint64_t) ids = {0};
    float *initial = NEW_UNSET(float, width);
    for (size_t k = 0; k < now->shape.ids; k++) {
        const float *row = payload_rows(now) + k * width;
        const float *old = payload_find_row(before, payload_ids(now)[k]);
        if (old && memcmp(old, row, width * sizeof *row) == 0) continue;
        if (!old) model_initial_row(model, payload_ids(now)[k], initial);
        const double move = largest_move(old ? old : initial, row, width);
        *change = MAX(move, *change);
        VECTOR_PUSH(ids, payload_ids(now)[k]);
    }
    struct payload *changed = payload_new(
        (struct payload_shape){.ids = (uint32_t)ids.count, .rows = (uint32_t)(ids.count * width)});
    for (size_t k = 0; k < ids.count; k++) {
        payload_ids(changed)[k] = ids.items[k];
        memcpy(payload_rows(changed) + k * width, payload_find_row(now, ids.items[k]),
               width * sizeof(float));
    }
    free(ids.items);
    free(initial);
    return changed;
}

/* Takes over `parameters`. */
static void publish(struct snapshots *snapshots, struct snapshot snapshot,
                    struct payload *parameters)
{
    const struct job *job = snapshots->job;
    const struct payload *before = snapshots->parameters;
    const bool is_new_generation =
        snapshots->count == 0 || snapshot.generation != snapshots->latest.generation;
    struct payload *new_rows = NULL;
    snapshot.loss = NAN;
    if (parameters) {
        double change = before ? largest_move(payload_dense(before), payload_dense(parameters),
                                              parameters->shape.dense)
                               : 0;
        new_rows = changed_rows(job->model, before, parameters, &change);
        snapshots->last_change = change;
        if (snapshots->wants_loss)
            snapshot.loss =
                model_score(job->model, parameters, job->batching.data, loss_rows(job->model)).loss;
    }
    snapshot.all = parameters;
    snapshot.new_rows = is_new_generation ? parameters : new_rows;
    if (snapshots->count++ == 0) snapshots->first_loss = snapshot.loss;
    snapshots->best_loss = fmin(snapshots->best_loss, snapshot.loss);
    TELL_LISTENERS(snapshots->listeners, snapshot, &snapshot);
    payload_release(new_rows);
    payload_replace(&snapshots->parameters, parameters);
    snapshots->latest = snapshot;
}

static struct partial_snapshot *partial_for(struct snapshots *snapshots,
                                            const struct observation *part)
{
    const bool is_first = part->reason == SNAPSHOT_FIRST;
    for (size_t i = snapshots->partial.count; i-- > 0;) {
        struct partial_snapshot *partial = &snapshots->partial.items[i];
        if (partial->generation == part->generation && partial->is_first == is_first &&
            (is_first || partial->update == part->step))
            return partial;
    }
    const uint32_t shards = snapshots->layout->shard_count;
    VECTOR_PUSH(snapshots->partial,
                (struct partial_snapshot){part->generation, part->step, is_first, shards,
                                          NEW_ARRAY(struct payload *, shards)});
    return &snapshots->partial.items[snapshots->partial.count - 1];
}

/* Earlier snapshots that a shard has skipped will never be whole, but their rows still count. */
static void complete(struct snapshots *snapshots, struct partial_snapshot whole, int64_t time_ns)
{
    const size_t width = snapshots->job->model->embedding;
    struct payload *parameters = layout_join(snapshots->layout, whole.parts);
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
    const uint32_t shard = snapshots->job->cluster.servers > 0 ? observation->node : 0;
    if (observation->reason == SNAPSHOT_LAST) {
        payload_replace(&snapshots->last_parts[shard], observation->payload);
        if (shard > 0) return;
        snapshots->last_update = observation->step;
        snapshots->last_generation = observation->generation;
        return;
    }
    struct partial_snapshot *partial = partial_for(snapshots, observation);
    payload_replace(&partial->parts[shard], observation->payload);
    if (shard == 0) partial->update = observation->step;
    if (--partial->missing == 0) complete(snapshots, *partial, observation->time_ns);
}

static bool same_values(const struct payload *a, const struct payload *b)
{
    if (!a || !b) return a == b;
    const size_t size = payload_bytes(&a->shape);
    return size == payload_bytes(&b->shape) &&
           memcmp(a->storage, b->storage, size - sizeof *a) == 0;
}

void snapshots_finish(struct snapshots *snapshots, int64_t time_ns)
{
    const struct model *model = snapshots->job->model;
    struct payload *initial = model->type ? model->initial : NULL;
    /* A server whose rank was lost took its last values along: the latest snapshot has to do. */
    for (uint32_t s = 0; initial && snapshots->count > 0 && s < snapshots->layout->shard_count; s++)
        if (!snapshots->last_parts[s]) return;
    /* A server that never started has shown nothing, and stands where it would have begun. */
    if (snapshots->count == 0) publish(snapshots, (struct snapshot){0}, payload_retain(initial));
    for (uint32_t s = 0; s < snapshots->layout->shard_count; s++)
        if (!snapshots->last_parts[s])
            snapshots->last_parts[s] = layout_cut(snapshots->layout, initial, s, ALL_VARIABLES);
    struct payload *final = layout_join(snapshots->layout, snapshots->last_parts);
    const struct snapshot *latest = &snapshots->latest;
    if (latest->update == snapshots->last_update && same_values(final, snapshots->parameters))
        payload_release(final);
    else
        publish(snapshots,
                (struct snapshot){.update = snapshots->last_update,
                                  .generation = snapshots->last_generation,
                                  .time_ns = MAX(time_ns, latest->time_ns)},
                final);
}
