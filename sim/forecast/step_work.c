#include "sim/forecast/step_work.h"

#include "src/base/duration.h"

static void finish(struct step_work *self, bool has_failed)
{
    if (!self->is_under_way) return;
    self->is_under_way = false;
    self->then(self->context, has_failed);
}

static void run_micro_batch(const struct open_call *call)
{
    struct step_work *self = call->caller;
    struct agenda *agenda = self->agenda;
    struct fault_timeline *heter = call->route.to;
    const int64_t begins_ns = MAX(agenda->now_ns, heter->idle_ns);
    timeline_reach_step(&agenda->timelines, heter, call->step, begins_ns);
    const double work_ns = (double)timeline_draw(&agenda->timelines, heter, DURATION_COMPUTE);
    heter->idle_ns = timeline_work_ends_ns(
        heter, begins_ns,
        timeline_stretch(heter, begins_ns, work_ns * self->threads * self->heter_share));
    agenda_answer(agenda, call->id, (struct call_answer){.not_before_ns = heter->idle_ns});
}

static void heter_answered(const struct open_call *call)
{
    struct step_work *self = call->caller;
    const bool has_failed = call->status == STATUS_TIMED_OUT;
    if (has_failed || ++self->answered == self->agenda->job->heter.micro_batches)
        finish(self, has_failed);
}

static void share_done(void *context)
{
    struct step_work *self = context;
    const struct job *job = self->agenda->job;
    if (job->cluster.heters == 0) {
        finish(self, false);
        return;
    }
    const struct call_route route = {self->line, self->heter.line, MESSAGE_HETER, &job->heter.rpc};
    agenda_call(self->agenda,
                (struct open_call){route, .caller = self, .on_arrival = run_micro_batch,
                                   .on_end = heter_answered, .step = self->line->step});
    if (++self->sent < job->heter.micro_batches)
        self->alarm.at_ns = timeline_work_ends_ns(self->line, self->agenda->now_ns, self->share_ns);
}

/* The heter's trainers for each of its stand-ins. */
static double share_of_heter(const struct agenda *agenda, uint32_t heter)
{
    const struct cluster *cluster = &agenda->job->cluster;
    uint32_t stand_ins = 0;
    for (uint32_t t = 0; t < agenda->trainers.count; t++)
        stand_ins += heter_of(cluster, agenda->trainers.items[t].node) == heter;
    const uint32_t trainers =
        (cluster->trainers + cluster->heters - 1 - cluster_index(cluster, heter)) / cluster->heters;
    return (double)trainers / MAX(1, stand_ins);
}

void step_work_add(struct step_work *self)
{
    static const struct life_handlers NONE = {0};
    struct agenda *agenda = self->agenda;
    self->alarm = (struct alarm){self->line, share_done, self, ALARM_WORK};
    agenda_add_alarm(agenda, &self->alarm);

    if (agenda->job->cluster.heters == 0) return;
    const uint32_t heter = heter_of(&agenda->job->cluster, self->line->node);
    self->heter_share = share_of_heter(agenda, heter);
    self->heter = (struct life){timeline_of(&agenda->timelines, heter), &NONE};
    for (size_t i = 0; i < agenda->lives.count; i++)
        if (agenda->lives.items[i]->line == self->heter.line) return;
    agenda_add_life(agenda, &self->heter);
}

/* Of the trainers that it stands for. A step that waits for all takes as long as the slowest. */
static uint32_t count_awaited(const struct step_work *self)
{
    enum { DRAWS_MAX = 64 };
    const struct job *job = self->agenda->job;
    const bool awaits_all = job_has_ring(job) || (job_has_barrier(job) && !job_has_quorum(job));
    const bool is_even = self->line->setup.work->kind == DISTRIBUTION_CONSTANT;
    return awaits_all && !is_even ? MIN(self->weight, DRAWS_MAX) : 1;
}

void step_work_begin(struct step_work *self, uint32_t step, uint32_t count)
{
    struct fault_timelines *all = &self->agenda->timelines;
    const int64_t begins_ns = agenda_just_after(self->agenda);
    const struct job *job = self->agenda->job;
    self->agenda->period.steps++;
    self->agenda->period.weighted_steps += (int64_t)count * self->weight;
    self->threads = count;
    self->sent = self->answered = 0;
    self->is_under_way = true;
    timeline_reach_step(all, self->line, step, begins_ns);
    int64_t longest_ns = 0;
    for (uint32_t i = 0; i < count * count_awaited(self); i++) {
        const int64_t work_ns = timeline_draw(all, self->line, DURATION_COMPUTE);
        longest_ns = MAX(longest_ns, work_ns);
    }

    all->effort_left -= count * count_awaited(self) / 2;
    const double work_ns = (double)longest_ns * (self->agenda->lacks_nodes ? all->stretch : 1);
    self->share_ns = timeline_stretch(self->line, begins_ns, work_ns) /
                     (job->cluster.heters > 0 ? job->heter.micro_batches : 1);
    self->alarm.at_ns = timeline_work_ends_ns(self->line, begins_ns, self->share_ns);
}

void step_work_cancel(struct step_work *self)
{
    self->is_under_way = false;
    self->alarm.at_ns = NEVER;
}
