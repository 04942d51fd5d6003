#include "sim/forecast/forecast.h"

#include "sim/forecast/ps_forecast.h"
#include "sim/forecast/ring_forecast.h"
#include "src/base/duration.h"
#include "src/ps/barrier/barriers.h"

/* The lookups that one forecast may take, and all for one question. */
enum { EFFORT_EACH = 500 * 1000, EFFORT = 4 * EFFORT_EACH };

/* Where chance decides the fate of messages, a forecast cannot have the run's luck. It is made so
 * many times, and a fault must save the job in so many more of them to be the likelier cause. */
enum { SAMPLES = 7, MARGIN = 3 };

struct question {
    const struct plan *plan;
    struct stand_ins trainers;
    struct stand_ins shards;
    int64_t effort_left;
};

/* False for a job whose rules a forecast does not know. */
static bool pose(struct question *question, const struct plan *plan)
{
    const struct job *job = plan->job;
    *question = (struct question){plan, .effort_left = EFFORT};
    for (size_t i = 0; i < plan->scenario->faults.count; i++)
        if (plan->scenario->faults.items[i].at.ordinal > 0) return false;
    return plan->scenario->clock != CLOCK_WALL && job->replicas <= 1 &&
           (!job_has_barrier(job) ||
            (job->runtime == RUNTIME_PSIM && job->barrier.type == &sound_barrier)) &&
           stand_ins_choose(plan, ROLE_TRAINER, &question->trainers) &&
           stand_ins_choose(plan, ROLE_SERVER, &question->shards);
}

static enum outcome sample(struct question *question, uint16_t left_out, uint32_t number,
                           bool *took_chances)
{
    const struct plan *plan = question->plan;
    struct agenda agenda = {timelines_make(plan, left_out, number, EFFORT_EACH), plan->job,
                            question->trainers, question->shards};
    agenda_begin(&agenda);
    const enum outcome outcome =
        job_has_ring(plan->job) ? ring_forecast_run(&agenda) : ps_forecast_run(&agenda);
    question->effort_left -= EFFORT_EACH - agenda.all.effort_left;
    *took_chances = agenda.all.took_chances && outcome != OUTCOME_OPEN;
    agenda_free(&agenda);
    return outcome;
}

enum outcome forecast_outcome(const struct plan *plan, uint16_t left_out)
{
    struct question question;
    bool took_chances = false;
    return pose(&question, plan) ? sample(&question, left_out, 0, &took_chances) : OUTCOME_OPEN;
}

/* Of SAMPLES. */
static int count_completions(struct question *question, uint16_t left_out)
{
    int completions = 0;
    for (uint32_t number = 0; number < SAMPLES && question->effort_left >= 0; number++) {
        bool took_chances = false;
        completions += sample(question, left_out, number, &took_chances) == OUTCOME_COMPLETED;
        if (number == 0 && !took_chances) return completions * SAMPLES;
    }
    return completions;
}

uint16_t forecast_cause(const struct plan *plan, const uint64_t *fired, uint16_t suspect)
{
    const uint16_t count = (uint16_t)plan->scenario->faults.count;
    bool has_rival = false;
    for (uint16_t fault = 1; fault <= count; fault++)
        has_rival |= fault != suspect && fired[fault - 1] > 0;
    struct question question;
    if (!has_rival || !pose(&question, plan)) return suspect;

    int to_beat = suspect > 0 ? count_completions(&question, suspect) : 0;
    if (to_beat + MARGIN > SAMPLES) return suspect;
    /* A forecast that misses the failure itself would clear the way for any fault. */
    const int with_all = count_completions(&question, 0);
    to_beat = MAX(to_beat, with_all) + MARGIN - 1;
    uint16_t cause = suspect;
    for (uint16_t fault = 1; fault <= count && to_beat < SAMPLES; fault++) {
        if (fault == suspect || fired[fault - 1] == 0) continue;
        const int completions = count_completions(&question, fault);
        if (completions > to_beat) cause = fault;
        to_beat = MAX(to_beat, completions);
    }
    return cause;
}
