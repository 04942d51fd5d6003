#include "sim/record/recorder.h"

#include "sim/record/events.h"
#include "src/base/duration.h"

#include <string.h>

/* The timeline keeps the stretch around the first of each. */
static const uint64_t MARKED_KINDS[KIND_MARKS] = {
    OBS_BIT(OBS_FAULT_BEGAN) | OBS_BIT(OBS_DROPPED) | OBS_BIT(OBS_DELAYED) |
        OBS_BIT(OBS_DUPLICATED),
    OBS_BIT(OBS_CRASHED) | OBS_BIT(OBS_PAUSED),
    OBS_BIT(OBS_TIMED_OUT) | OBS_BIT(OBS_GAVE_UP),
};

static const uint64_t UNTROUBLED_KINDS =
    OBS_BIT(OBS_JOINED) | OBS_BIT(OBS_LEFT) | OBS_BIT(OBS_SAVED);

/* The costliest fault is not known yet, and need not be the first. */
static void mark_further_fault(struct recorder *recorder, const struct event_row *event)
{
    const int32_t fault = event->fault;
    if (recorder->stopping_fault_count == COUNT_OF(recorder->stopping_faults)) return;
    for (size_t i = 0; i < recorder->stopping_fault_count; i++)
        if (recorder->stopping_faults[i] == fault) return;
    timeline_follow(recorder->timeline, (uint32_t)event->node, LANE_DIAGNOSED);
    if (recorder->stopping_fault_count > 0) timeline_mark(recorder->timeline);
    recorder->stopping_faults[recorder->stopping_fault_count++] = fault;
}

static void note_trouble(struct recorder *recorder, const struct event_row *event, uint64_t kind)
{
    recorder->has_had_trouble = true;
    /* A fault on the messages of all nodes begins on each, and troubles few. */
    const bool is_harmless_yet =
        kind & (OBS_BIT(OBS_FAULT_BEGAN) | OBS_BIT(OBS_FAULT_ENDED)) &&
        fault_acts_on_messages(&recorder->description->faults[event->fault]);
    if (!is_harmless_yet) timeline_follow(recorder->timeline, (uint32_t)event->node, LANE_TROUBLED);
    if (event->peer >= 0) timeline_follow(recorder->timeline, (uint32_t)event->peer, LANE_TROUBLED);
    if (kind & (OBS_BIT(OBS_CRASHED) | OBS_BIT(OBS_PAUSED)) && event->time > 0)
        mark_further_fault(recorder, event);
    for (size_t m = 0; m < KIND_MARKS && event->time > 0; m++) {
        if (!(kind & MARKED_KINDS[m]) || recorder->has_marked[m]) continue;
        recorder->has_marked[m] = true;
        timeline_mark(recorder->timeline);
    }
}

static void on_observation(struct listener *listener, const struct observation *observation)
{
    struct recorder *recorder = OWNER(listener, struct recorder, listener);
    if (observation->kind == OBS_APPLIED)
        throughput_add_applied(&recorder->throughput, observation->time_ns, observation->count);
    struct event_row event;
    if (!event_describe(recorder->description->protocol, observation, &event)) return;
    /* Every trainer is a member from the start, so its first join changes nothing. */
    if (observation->kind == OBS_JOINED && event.step == 0 && !recorder->has_had_trouble) return;
    writer_add_row(recorder->writer, TABLE_EVENTS, &event);
    if (!(OBS_BIT(observation->kind) & UNTROUBLED_KINDS))
        note_trouble(recorder, &event, OBS_BIT(observation->kind));
}

static void on_span(struct listener *listener, const struct span *span)
{
    struct recorder *recorder = OWNER(listener, struct recorder, listener);
    timeline_add(recorder->timeline, span);
    if (cluster_role(&recorder->description->cluster, span->node) == ROLE_TRAINER)
        throughput_add_span(&recorder->throughput, span);
}

static void on_round(struct listener *listener, const struct barrier_round *round)
{
    struct recorder *recorder = OWNER(listener, struct recorder, listener);
    const bool has_last = round->last_arriver != NO_NODE;
    struct barrier_row row = {.opened = time_seconds(round->first_arrival_ns),
                              .time = time_seconds(round->ended_ns),
                              .step = round->step,
                              .arrived = round->arrived,
                              .expected = round->expected,
                              .last_arriver = has_last ? (int32_t)round->last_arriver : -1,
                              .phase = "send",
                              .timed_out = round->timed_out};
    if (round->phase == PSIM_FETCH) memcpy(row.phase, "fetch", sizeof "fetch");
    writer_add_row(recorder->writer, TABLE_BARRIERS, &row);
    if (has_last && round->phase == PSIM_SEND)
        timeline_follow(recorder->timeline, round->last_arriver, LANE_LATE);
}

static void on_snapshot(struct listener *listener, const struct snapshot *snapshot)
{
    writer_add_snapshot(OWNER(listener, struct recorder, listener)->writer, snapshot);
}

struct recorder *recorder_open(struct writer_setup setup, struct problems *problems)
{
    struct writer *writer = writer_open(setup, problems);
    if (!writer) return NULL;
    struct recorder *recorder = NEW(struct recorder);
    *recorder = (struct recorder){.listener = {.kinds = event_kinds() | OBS_BIT(OBS_APPLIED),
                                               .observe = on_observation,
                                               .span = on_span,
                                               .round = on_round,
                                               .snapshot = on_snapshot},
                                  .description = setup.description,
                                  .writer = writer,
                                  .timeline = timeline_create(&setup.description->cluster)};
    return recorder;
}

static void add_node(struct writer *writer, const struct observer *observer, uint32_t node)
{
    const struct node_figures figures = observer_node_figures(observer, node);
    struct node_row row = {.computing = time_seconds(figures.spent_ns[CATEGORY_COMPUTING]),
                           .transferring = time_seconds(figures.spent_ns[CATEGORY_TRANSFERRING]),
                           .waiting = time_seconds(figures.spent_ns[CATEGORY_WAITING]),
                           .down = time_seconds(figures.spent_ns[CATEGORY_DOWN]),
                           .link_busy = time_seconds(figures.link_busy_ns),
                           .kept_waiting = time_seconds(figures.kept_waiting_ns),
                           .step = figures.step,
                           .computed = (uint32_t)figures.gradients.computed,
                           .applied = (uint32_t)figures.gradients.applied,
                           .discarded = (uint32_t)figures.gradients.discarded,
                           .lost = (uint32_t)figures.gradients.lost,
                           .rolled_back = (uint32_t)figures.gradients.rolled_back};
    const struct label name = node_label(&observer->description->cluster, node);
    memcpy(row.node, name.text, strnlen(name.text, sizeof row.node - 1));
    writer_add_row(writer, TABLE_NODES, &row);
    if (figures.threads == 0) return;
    const struct goodput_row goodput = {
        time_seconds(
            MIN(observer->verdict.time_ns, description_start_ns(observer->description, node))),
        time_seconds(figures.kept.compute_ns), figures.kept.rows, (int32_t)node, figures.threads};
    writer_add_row(writer, TABLE_GOODPUT, &goodput);
}

static void add_timeline(struct recorder *recorder, const struct observer *observer)
{
    const struct diagnosis *diagnosis = &observer->incidents.diagnosis;
    for (uint32_t i = 0; i < diagnosis->length; i++)
        timeline_follow(recorder->timeline, diagnosis->chain[i].node, LANE_DIAGNOSED);
    for (uint32_t i = 0; i < diagnosis->other_count; i++)
        timeline_follow(recorder->timeline, diagnosis->others[i].node, LANE_DIAGNOSED);
    timeline_write(recorder->timeline, observer->verdict.time_ns, recorder->writer);
}

static void add_bins(struct writer *writer, enum record_table table,
                     const struct histogram *histogram, double unit)
{
    for (size_t i = 0; i < histogram->bins.count; i++) {
        const struct histogram_bin *bin = &histogram->bins.items[i];
        writer_add_row(writer, table, &(struct bin_row){(double)bin->largest / unit, bin->count});
    }
}

static void add_summary(struct writer *writer, const struct result *result)
{
    json_t *portable = result_to_json(result);
    json_object_del(portable, "host");
    char *text = json_print(portable);
    writer_add_summary(writer, text);
    free(text);
    json_decref(portable);
}

bool recorder_close(struct recorder *recorder, const struct observer *observer,
                    const struct result *result, struct problems *problems)
{

    struct writer *writer = recorder->writer;
    for (uint32_t node = 0; node < cluster_size(&observer->description->cluster); node++)
        add_node(writer, observer, node);
    add_timeline(recorder, observer);
    throughput_write(&recorder->throughput, observer->verdict.time_ns, writer);
    add_bins(writer, TABLE_STEP_TIMES, &observer->statistics.step_time, (double)SECOND);
    add_bins(writer, TABLE_STALENESS, &observer->statistics.staleness, 1);
    add_summary(writer, result);
    timeline_destroy(recorder->timeline);
    free(recorder);
    return writer_close(writer, problems);
}
