#include "sim/observe/collective/standstill.h"

#include "src/base/duration.h"
#include "src/collective/collective_protocol.h"

struct standstill standstill_make(const struct activities *activities, int64_t resend_ns)
{
    const uint32_t nodes = cluster_size(&activities->description->cluster);
    return (struct standstill){activities, resend_ns, .doings = NEW_ARRAY(uint8_t, nodes),
                               .counts[DOING_NOT_STARTED] = nodes};
}

void standstill_free(struct standstill *self)
{
    free(self->doings);
    free(self->hits.items);
}

static void advance(struct standstill *self, int64_t now_ns)
{
    const int64_t ns = MAX(0, now_ns - self->now_ns);
    int64_t held_ns = self->counts[DOING_PAUSED] > 0 ? ns : 0;
    for (size_t i = 0; ns > 0 && i < self->hits.count; i++)
        held_ns = MAX(held_ns, MIN(ns, self->hits.items[i].until_ns - self->now_ns));
    self->now_ns += ns;
    if (self->counts[DOING_WORK] > 0) return;
    if (self->is_death_unnoticed)
        self->lost.detecting_ns += ns;
    else
        self->lost.stalled_ns += held_ns;
}

static void forget_hits(struct standstill *self, uint32_t caller)
{
    size_t kept = 0;
    for (size_t i = 0; i < self->hits.count; i++)
        if (self->hits.items[i].caller != caller && self->hits.items[i].until_ns > self->now_ns)
            self->hits.items[kept++] = self->hits.items[i];
    self->hits.count = kept;
}

static void note_hit(struct standstill *self, const struct observation *observation)
{
    const struct message_fault hit =
        message_fault_of(&self->activities->description->cluster, observation);
    if (message_type_kind(hit.type) == MESSAGE_CLOSE) return; /* No call waits for one. */
    forget_hits(self, NO_NODE);
    VECTOR_PUSH(self->hits,
                (struct message_hit){message_fault_hit_reply(&hit) ? hit.to : hit.from,
                                     MIN(hit.until_ns, time_add(self->now_ns, self->resend_ns))});
}

/* A wait turns out to have been in vain only when it ends. */
static void write_off(struct standstill *self, int64_t waited_ns)
{
    const struct standstill_times before = self->lost_by_then;
    const int64_t span_ns = self->now_ns - self->progress_ns;
    const int64_t detecting_ns =
        MAX(MIN(waited_ns, span_ns), self->lost.detecting_ns - before.detecting_ns);
    self->lost = (struct standstill_times){
        before.detecting_ns + detecting_ns,
        MIN(self->lost.stalled_ns, before.stalled_ns + span_ns - detecting_ns)};
}

void standstill_observe(struct standstill *self, const struct observation *observation)
{
    const enum observation_kind kind = observation->kind;
    const struct activity *activity = &self->activities->nodes[observation->node];
    advance(self, observation->time_ns);
    self->counts[self->doings[observation->node]]--;
    self->doings[observation->node] = activity->has_finished ? DOING_FINISHED : activity->doing;
    self->counts[self->doings[observation->node]]++;

    if (kind == OBS_CRASHED && !activity->has_finished) self->is_death_unnoticed = true;
    if (kind == OBS_FAILED) self->is_death_unnoticed = false;
    if (kind == OBS_DROPPED || kind == OBS_DELAYED) note_hit(self, observation);
    if (kind == OBS_COMPLETED || kind == OBS_FAILED) forget_hits(self, observation->node);
    const bool has_timed_out = kind == OBS_FAILED && observation->failure == FAILURE_TIMEOUT;
    if (has_timed_out) write_off(self, self->now_ns - activity->since_ns);
    if (has_timed_out || kind == OBS_COMPLETED || kind == OBS_UPDATED) {
        self->progress_ns = self->now_ns;
        self->lost_by_then = self->lost;
    }
}

void standstill_close(struct standstill *self, struct verdict verdict)
{
    struct standstill_times *lost = &self->lost;
    advance(self, verdict.time_ns);
    if (verdict.outcome == OUTCOME_HUNG)
        lost->stalled_ns = self->lost_by_then.stalled_ns + self->now_ns - self->progress_ns -
                           (lost->detecting_ns - self->lost_by_then.detecting_ns);
    /* The nodes run on for a latency after the end, and that is no part of the run. */
    lost->detecting_ns = MIN(lost->detecting_ns, verdict.time_ns);
    lost->stalled_ns = MIN(lost->stalled_ns, verdict.time_ns - lost->detecting_ns);
}
