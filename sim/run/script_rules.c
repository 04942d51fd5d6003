/* A run of a user's script: the checks of any collective job, its snapshots, and what only a replay
 * can add to a diagnosis. */
#include "sim/observe/collective/standstill.h"
#include "sim/program/script_workload.h"
#include "sim/result/collective/collective_result.h"
#include "sim/result/result_builder.h"
#include "sim/run/script_replay.h"
#include "sim/run/workload_run.h"
#include "src/base/duration.h"

#include <math.h>
#include <string.h>
#include <xxhash.h>

struct script_run {
    struct script_job job;
    struct checks witness; /* Of the snapshots, and of what the other checks leave. */
    struct observer *observer;
    struct collective_checks *checks;
    struct snapshot last_told;
    uint64_t last_hash;
    uint64_t final_hash;
    bool has_told;
    double useful_ns;
    struct standstill standstill;
    struct observation first_stuck; /* Its time is NEVER until a rank is. */
    struct observation *struck;     /* By node: the start of its last nan or error fault. */
};

static void tell(struct script_run *self, struct snapshot snapshot)
{
    snapshot.loss = NAN;
    self->last_told = snapshot;
    self->has_told = true;
    TELL_LISTENERS(self->observer->listeners, snapshot, &snapshot);
}

static void take_snapshot(struct script_run *self, const struct observation *observation)
{
    const struct payload *values = observation->payload;
    const uint64_t hash = XXH3_64bits(payload_dense(values), values->shape.dense * sizeof(float));
    if (observation->reason == SNAPSHOT_LAST) self->final_hash = hash;
    if (!self->has_told || self->last_told.update != observation->step || self->last_hash != hash)
        tell(self,
             (struct snapshot){observation->step, .time_ns = observation->time_ns, .all = values});
    self->last_hash = hash;
    payload_release(observation->payload);
}

static void observe(struct checks *checks, const struct observation *observation)
{
    struct script_run *self = OWNER(checks, struct script_run, witness);
    if (observation_is(observation, STANDSTILL_KINDS) && !self->observer->is_closed)
        standstill_observe(&self->standstill, observation);
    if (observation->kind == OBS_SNAPSHOT) {
        take_snapshot(self, observation);
    } else if (observation->kind == OBS_COMPUTED) {
        self->useful_ns += (double)observation->duration_ns;
    } else if (observation->kind == OBS_FAULT_BEGAN) {
        const struct fault *fault =
            description_fault(self->observer->description, observation->fault);
        if (FAULT_TRAITS[fault->kind].is_for_scripts)
            self->struck[observation->node] = *observation;
    } else if (observation->kind == OBS_STANDING && self->first_stuck.time_ns == NEVER &&
               (observation->standing == STANDING_BLOCKED ||
                observation->standing == STANDING_SPINNING)) {
        self->first_stuck = *observation;
    }
}

static void close_accounts(struct checks *checks, struct verdict verdict)
{
    standstill_close(&OWNER(checks, struct script_run, witness)->standstill, verdict);
}

static uint64_t finish(struct checks *checks)
{
    struct script_run *self = OWNER(checks, struct script_run, witness);
    if (!self->has_told) tell(self, (struct snapshot){0}); /* A record has at least one. */
    const struct observation *stuck = &self->first_stuck;
    const bool is_blocked = stuck->standing == STANDING_BLOCKED;
    if (stuck->time_ns != NEVER)
        violations_add(&self->observer->violations, "stuck", stuck->time_ns,
                       "trainer:%u %s outside psim; if it is only slow, raise [script] %s",
                       stuck->node, is_blocked ? "blocks" : "spins",
                       is_blocked ? "blocked_after" : "spinning_after");
    if (self->job.parents_error)
        violations_add(&self->observer->violations, "parent_failed",
                       self->observer->verdict.time_ns, "%s", self->job.parents_error);
    return self->final_hash;
}

static void begin(struct workload_run *run)
{
    const struct run_options *options = run->options;
    const struct script_settings *settings = &run->plan.scenario->script;
    struct script_run *self = run->state = NEW(struct script_run);
    self->job = (struct script_job){
        .plan = &run->plan,
        .limits = {settings->blocked_after_ns, settings->spinning_after_ns, options->should_stop,
                   options->stop_context},
        .keeps_logs = !options->is_replay &&
                      (options->ranks.count > 1 || run->plan.script->keeps_logs_of_own_runs),
        .takes_snapshots = options->wants_snapshots,
        .traces = options->line_traces,
        .traces_steps = options->traces_steps};
    run->plan.workload = script_workload(&self->job);
    if (!run->observer) return;
    self->observer = run->observer;
    self->first_stuck.time_ns = NEVER;
    self->struck = NEW_ARRAY(struct observation, run->plan.workload.cluster.trainers);
    self->standstill =
        standstill_make(&run->observer->activities, plan_endpoint_settings(&run->plan).resend_ns);
    self->witness = (struct checks){.kinds = OBS_BIT(OBS_SNAPSHOT) | OBS_BIT(OBS_COMPUTED) |
                                             OBS_BIT(OBS_STANDING) | STANDSTILL_KINDS,
                                    .observe = observe,
                                    .close = close_accounts,
                                    .finish = finish};
    self->checks = collective_checks_create(
        run->observer, (struct collective_settings){.history = HISTORY_LIVE,
                                                    .aborts_on_violation = true,
                                                    .snapshots = &self->witness});
}

/* Such a fault does nothing that the waits show: the script's answer to it does. */
static void blame_pass_fault(const struct script_run *self, struct result *result,
                             uint32_t parted_step)
{
    struct diagnosis_link *root = (struct diagnosis_link *)result_root_cause(result);
    const struct observation *struck = NULL;
    for (size_t i = 0; !struck && i < result->culprits.count; i++)
        if (self->struck[result->culprits.items[i]].fault)
            struck = &self->struck[result->culprits.items[i]];
    if (!root || !struck || root->fault || result->violations.count == 0) return;
    if (parted_step > MAX(struck->step, 1) + 1) return; /* The ranks came through it together. */
    const struct fault *fault = description_fault(self->observer->description, struck->fault);
    result->incident->cause =
        text_format("trainer:%u's forward pass %s in step %u, by [fault %s]", struck->node,
                    fault->kind == FAULT_NAN ? "gave NaN" : "ran out of memory",
                    MAX(struck->step, 1), fault->name);
    if (root->node != struck->node) return;
    root->fault = text_copy(fault->name);
    root->line = fault->line;
}

static double goodput_of(const struct script_run *self, int64_t end_ns)
{
    const struct description *description = self->observer->description;
    double capacity_ns = 0;
    for (uint32_t node = 0; node < description->cluster.trainers; node++)
        capacity_ns += (double)MAX(0, end_ns - description_start_ns(description, node));
    return self->useful_ns / MAX(1, capacity_ns);
}

static void add_results(struct workload_run *run, struct result *result)
{
    struct script_run *self = run->state;
    result->mode = text_copy("script");
    result->goodput = goodput_of(self, result->time_ns);
    const struct standstill_times lost = self->standstill.lost;
    result->time_split = RESULT_PART(
        struct time_uses, .useful_ns = result->time_ns - lost.detecting_ns - lost.stalled_ns,
        .detecting_ns = lost.detecting_ns, .stalled_ns = lost.stalled_ns);
    result_add_collectives(result, self->checks);
    for (size_t i = 0; i < self->job.notes.count; i++)
        result_warn(result, text_copy(self->job.notes.items[i]));
    if (!result->incident) return;
    uint32_t parted_step = 0;
    /* A replay would wait for a stuck rank again, which has not parted from anyone. */
    if (run->options->wants_parting && result->violations.count > 0 &&
        self->first_stuck.time_ns == NEVER)
        parted_step = script_add_parting(&run->plan, run->options, result);
    blame_pass_fault(self, result, parted_step);
}

static void end(struct workload_run *run)
{
    struct script_run *self = run->state;
    fork_server_clear(&run->plan.script->server);
    for (size_t i = 0; i < self->job.notes.count; i++) free(self->job.notes.items[i]);
    free(self->job.notes.items);
    free(self->job.parents_error);
    standstill_free(&self->standstill);
    free(self->struck);
    free(self);
}

const struct workload_rules script_rules = {begin, add_results, end, .ends_at_violation = true};
