/* A join's `step` is its trainer's version, and its `epoch` the last in which that had the
 * parameters. The answer's step is the new epoch. */
#include "sim/forecast/ring_forecast.h"

#include "src/base/duration.h"

static bool is_further(const struct open_call *a, const struct open_call *b)
{
    return a->epoch != b->epoch ? a->epoch > b->epoch : a->step > b->step;
}

static uint32_t find_holders(const struct rendezvous_forecast *self)
{
    uint32_t holders = self->holders;
    for (uint32_t t = 0; t < STAND_INS_MAX; t++)
        if (self->joins[t].epoch == self->epoch) holders |= 1U << t;
    return self->epoch == 0 ? self->waiting : holders & self->in_ring & self->waiting;
}

static void close_rendezvous(void *context)
{
    struct ring_forecast *ring = context;
    struct rendezvous_forecast *self = &ring->rendezvous;
    struct agenda *agenda = ring->agenda;
    self->holders = find_holders(self);
    if (self->holders == 0 || (self->waiting != self->members && !job_is_tolerant(agenda->job))) {
        agenda_rule(agenda, OUTCOME_ABORTED);
        return;
    }
    self->source = (uint32_t)__builtin_ctz(self->holders);
    for (uint32_t t = 0; t < agenda->trainers.count; t++)
        if (self->holders >> t & 1 && is_further(&self->joins[t], &self->joins[self->source]))
            self->source = t;
    if (self->joins[self->source].reason == JOINS_AT_THE_END) {
        agenda_observe(agenda,
                       (struct observation){.kind = OBS_FINISHED, .node = agenda->trainers.count});
        return;
    }
    self->epoch++;
    for (uint32_t t = 0; t < agenda->trainers.count; t++)
        if (self->waiting >> t & 1)
            agenda_answer(agenda, self->joins[t].id, (struct call_answer){.step = self->epoch});
    self->in_ring = self->members = self->waiting;
    self->waiting = 0;
    self->is_open = self->has_recalled = false;
    self->closes.at_ns = NEVER;
}

static void recall(struct ring_forecast *ring)
{
    struct rendezvous_forecast *self = &ring->rendezvous;
    struct agenda *agenda = ring->agenda;
    self->has_recalled = true;
    for (uint32_t t = 0; t < agenda->trainers.count; t++) {
        struct ring_member *member = &ring->members[t];
        if (!job_excuses(agenda->job, member->life.line->index, agenda->now_ns)) {
            self->members |= 1U << t & ~self->known;
            self->known |= 1U << t;
        }
        const struct call_route route = {self->line, member->life.line, MESSAGE_COMMAND,
                                         &agenda->job->rpc};
        if ((self->in_ring & ~self->waiting) >> t & 1)
            agenda_call(agenda,
                        (struct open_call){route, .callee = member,
                                           .on_arrival = ring_member_recall, .epoch = self->epoch});
    }
}

void rendezvous_forecast_arrive(const struct open_call *join)
{
    const struct ring_member *member = join->caller;
    struct ring_forecast *ring = member->ring;
    struct rendezvous_forecast *self = &ring->rendezvous;
    const struct job *job = ring->agenda->job;
    const uint32_t bit = 1U << member->place;
    const bool is_in_ring = self->in_ring & bit && join->epoch == self->epoch;
    if (member->life.starts > 1 && member->epoch == 0) self->in_ring &= ~bit;
    self->joins[member->place] = *join;
    self->known |= bit;
    self->members |= bit;
    self->waiting |= bit;
    if (!self->is_open)
        self->closes.at_ns =
            time_add(ring->agenda->now_ns, is_in_ring && join->reason == JOINS_AFTER_TIMEOUT
                                               ? job->manager.last_call_ns
                                               : job->barrier.timeout_ns);
    self->is_open = true;
    if (!self->has_recalled && !(is_in_ring && join->reason == JOINS_AT_THE_END)) recall(ring);
    if (self->waiting == self->members) close_rendezvous(ring);
}

void rendezvous_forecast_add(struct ring_forecast *ring)
{
    struct agenda *agenda = ring->agenda;
    struct rendezvous_forecast *self = &ring->rendezvous;
    self->line =
        timeline_of(&agenda->timelines, cluster_node(&agenda->job->cluster, ROLE_MANAGER, 0));
    self->closes = (struct alarm){self->line, close_rendezvous, ring};
    agenda_add_alarm(agenda, &self->closes);
}
