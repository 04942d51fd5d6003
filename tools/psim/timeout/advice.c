#include "tools/psim/timeout/advice.h"

#include "sim/fields/json.h"
#include "sim/result/intervals.h"
#include "src/ps/barrier/barriers.h"

#include <ctype.h>
#include <inttypes.h>

static uint64_t alarms_allowed(double rate, uint64_t steps)
{
    return (uint64_t)(rate * (double)steps * (1 + 1e-12)); /* 0.29 * 100 is a hair under 29. */
}

size_t advice_waits_needed(double rate, uint64_t steps)
{
    return alarms_allowed(rate, steps) + 1;
}

PRINTF_LIKE(2, 3) static void add_note(json_t *notes, const char *format, ...)
{
    struct text text = {0};
    va_list arguments;
    va_start(arguments, format);
    text_add_list(&text, format, arguments);
    va_end(arguments);
    json_array_append_new(notes, json_owned_text(text_take(&text)));
}

static void add_fault_notes(json_t *notes, const struct scenario *scenario)
{
    struct text kept = {0};
    struct text left_out = {0};
    for (size_t i = 0; i < scenario->faults.count; i++) {
        const struct fault *fault = &scenario->faults.items[i];
        struct text *names = fault_is_death(fault) ? &left_out : &kept;
        text_add(names, "%s[fault %s]", names->count > 0 ? ", " : "", fault->name);
    }
    if (left_out.count > 0)
        add_note(notes, "Left out, since a timeout on a node that is gone is no false alarm: %s.",
                 left_out.items);
    if (kept.count > 0)
        add_note(notes,
                 "Kept, as troubles that a healthy job has to sit out: %s. The bound takes steps "
                 "as independent, so it is too low if long waits come in bursts.",
                 kept.items);
    free(kept.items);
    free(left_out.items);
}

static void add_trace_notes(json_t *notes, uint32_t trainers, const struct trace_survey *traces)
{
    char *misfit = trace_survey_misfit(traces, trainers);
    if (trace_has_whole_steps(traces))
        add_note(notes,
                 "The trace has one time per step and none per worker, so it does not say how far "
                 "apart the trainers arrive. The first may arrive at once, so this timeout "
                 "outlasts a whole step. Times with a `worker` column can support a shorter one.");
    else if (misfit)
        add_note(notes, "%c%s.", toupper(misfit[0]), misfit + 1);
    free(misfit);
}

void advice_add_scenario_notes(json_t *notes, const struct scenario *scenario,
                               const struct trace_survey *traces)
{
    add_trace_notes(notes, scenario->job.cluster.trainers, traces);
    add_fault_notes(notes, scenario);
    bool has_own_steps = false;
    for (size_t i = 0; i < scenario->overrides.count; i++)
        has_own_steps |= scenario->overrides.items[i].has_steps;
    if (has_own_steps)
        add_note(notes, "Left out: [node] steps. The rate is for the steps in which every trainer "
                        "takes part.");
    if (job_has_bound(&scenario->job))
        add_note(notes,
                 "The bound takes steps as independent, which in ssp they are only roughly.");
    if (job_has_barrier(&scenario->job) && scenario->job.barrier.type != &sound_barrier)
        add_note(notes, "The waits are measured with the sound barrier, and the death with %s.",
                 scenario->job.barrier.type->name);
    if (scenario->clock == CLOCK_WALL) add_note(notes, "All is measured on the virtual clock.");
}

static void add_wait_notes(json_t *notes, const struct waits *waits)
{
    const uint64_t unfinished = waits->counts.unfinished_runs;
    if (unfinished > 0)
        add_note(notes,
                 "%" PRIu64 " run%s failed even with no barrier timeout, and only the steps before "
                 "that count; `psim sweep --set barrier.timeout=never` shows how.",
                 unfinished, plural(unfinished));
    if (waits->counts.shortest_ns == waits->longest_ns.items[0])
        add_note(notes, "Every step waited equally long, as on no real cluster. Do not use this "
                        "timeout before `compute` is a distribution or a trace.");
}

static json_t *describe_trace(const struct trace_survey *traces)
{
    if (!traces->file) return json_null();
    return json_pack("{so so sb}", "file", json_text(traces->file), "steps",
                     json_count(traces->steps), "whole_steps", trace_has_whole_steps(traces));
}

int64_t advice_add_findings(json_t *answer, const struct inquiry *inquiry)
{
    const struct waits *waits = &inquiry->waits;
    const uint64_t steps = waits->counts.steps;
    const uint64_t evidence = inquiry->traces.file ? MIN(steps, inquiry->traces.steps) : steps;
    const bool is_supported = evidence >= trials_to_show(inquiry->rate);
    const int64_t best_ns = waits_timeout_allowing(waits, 0);
    int64_t timeout_ns = PSIM_NEVER;
    int64_t bound_ns = PSIM_NEVER;
    if (is_supported) {
        /* A trace that is replayed twice shows each of its long waits twice. */
        const double replays = (double)steps / (double)evidence;
        const uint64_t certain = most_events_showing(inquiry->rate, evidence);
        timeout_ns =
            waits_timeout_allowing(waits, MIN(steps - 1, alarms_allowed(inquiry->rate, steps)));
        bound_ns = waits_timeout_allowing(waits, (uint64_t)((double)certain * replays));
    }
    json_put(answer, "supported", json_boolean(is_supported));
    json_put(answer, "timeout", json_time(timeout_ns));
    json_put(answer, "timeout_bound", json_time(bound_ns));
    json_put(answer, "steps_simulated", json_count(steps));
    json_put(answer, "steps", json_count(evidence));
    json_put(answer, "steps_needed", json_count(trials_to_show(inquiry->rate)));
    json_put(answer, "longest_wait", json_time(waits->longest_ns.items[0]));
    json_put(answer, "best",
             json_pack("{sf so}", "false_alarms", rate_shown_by(evidence), "timeout",
                       json_time(best_ns)));
    json_put(answer, "trace", describe_trace(&inquiry->traces));
    add_wait_notes(json_object_get(answer, "notes"), waits);
    return is_supported ? timeout_ns : best_ns;
}
