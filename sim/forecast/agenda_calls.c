/* The calls on an agenda. */
#include "sim/forecast/agenda.h"

#include "src/base/duration.h"

#include <string.h>

uint32_t agenda_call(struct agenda *self, struct open_call call)
{
    timeline_reach_message(&self->timelines, call.route.from,
                           message_type_of(call.route.kind, false), self->now_ns);
    call.id = ++self->calls_made;
    call.sent_ns = MAX(call.sent_ns, self->now_ns);
    call.delays = (struct call_delays){.answers_ns = NEVER, .is_undecided = true};
    VECTOR_PUSH(self->calls, call);
    return call.id;
}

void agenda_answer(struct agenda *self, uint32_t id, struct call_answer answer)
{
    for (size_t i = 0; i < self->calls.count; i++) {
        struct open_call *call = &self->calls.items[i];
        if (call->id != id || !call->has_arrived || call->delays.answers_ns != NEVER) continue;
        call->status = answer.status;
        call->answered_step = answer.step;
        call->delays.answers_ns = MAX(self->now_ns, answer.not_before_ns);
        call->revision = 0;
        timeline_reach_message(&self->timelines, call->route.to,
                               message_type_of(call->route.kind, true), call->delays.answers_ns);
    }
}

static void remove_call(struct agenda *self, struct open_call *call)
{
    const struct open_call *end = &self->calls.items[--self->calls.count];
    memmove(call, call + 1, (size_t)(end - call) * sizeof *call);
}

void agenda_cancel_calls(struct agenda *self, const struct fault_timeline *caller)
{
    for (size_t i = self->calls.count; i-- > 0;)
        if (self->calls.items[i].route.from == caller) remove_call(self, &self->calls.items[i]);
}

void agenda_reopen_calls(struct agenda *self, const struct fault_timeline *callee)
{
    for (size_t i = 0; i < self->calls.count; i++) {
        struct open_call *call = &self->calls.items[i];
        if (call->route.to != callee || !call->has_arrived ||
            call->delays.answers_ns <= self->now_ns)
            continue;
        call->has_arrived = false;
        call->delays = (struct call_delays){self->now_ns + 1, NEVER, .is_undecided = true};
        call->revision = 0;
    }
}

void agenda_reroute_calls(struct agenda *self, const struct fault_timeline *former,
                          struct fault_timeline *successor)
{
    for (size_t i = 0; i < self->calls.count; i++) {
        struct open_call *call = &self->calls.items[i];
        if (call->route.to != former || call->has_ended) continue;
        call->route.to = successor;
        call->sent_ns = self->now_ns;
        call->has_arrived = false;
        call->delays = (struct call_delays){.answers_ns = NEVER, .is_undecided = true};
        call->revision = 0;
    }
}

int64_t agenda_call_next_ns(struct agenda *self, struct open_call *call)
{
    if (call->revision != self->timelines.revision)
        call->times =
            call_times(&self->timelines, call->id, call->route, call->sent_ns, call->delays);
    call->revision = self->timelines.revision;
    return open_call_next_ns(call);
}

/* A request may still arrive after its caller has given up. */
void agenda_advance_call(struct agenda *self, struct open_call *call)
{
    const bool arrives = !call->has_arrived && call->times.arrives_ns <= self->now_ns;
    if (arrives || !call->times.has_failed)
        timeline_reach_message(&self->timelines, arrives ? call->route.to : call->route.from,
                               message_type_of(call->route.kind, !arrives), self->now_ns);
    /* A fault that waited for this message has begun, and may keep it from coming. */
    if (call->revision != self->timelines.revision) return;
    if (!arrives && call->times.is_unknown) {
        self->timelines.effort_left = -1;
        return;
    }
    if (arrives) {
        call->has_arrived = true;
        call->delays.is_undecided = false;
        call->revision = 0;
    } else {
        call->has_ended = true;
        if (call->times.has_failed) call->status = STATUS_TIMED_OUT;
    }
    const struct open_call copy = *call;
    if (call->has_arrived && call->has_ended) remove_call(self, call);
    if (arrives && !copy.on_arrival) agenda_answer(self, copy.id, (struct call_answer){0});
    if (arrives && copy.on_arrival) copy.on_arrival(&copy);
    if (!arrives && copy.on_end) copy.on_end(&copy);
}
