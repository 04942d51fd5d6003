#include "tools/psim/explore/explorer.h"

#include "sim/fields/json.h"
#include "src/base/duration.h"
#include "tools/psim/cli/interrupt.h"

#include <string.h>

static struct run *run_alone(const struct plan *plan, struct listener *listener)
{
    return run_plan(plan, &(struct run_options){.ranks = RANKS_ALONE,
                                                .listeners = listener,
                                                .traces_messages = listener != NULL,
                                                .is_trial = true,
                                                .should_stop = interrupt_should_stop});
}

struct explorer explorer_make(struct workspace *workspace, const struct prepared *prepared)
{
    struct run *undisturbed = run_alone(prepared->plan, NULL);
    struct explorer explorer = {workspace, dimensions_survey(prepared->scenario, undisturbed),
                                .is_repeatable = true};
    if (prepared->plan->script && undisturbed->result->violations.count == 0) {
        const enum outcome outcome = undisturbed->observer->verdict.outcome;
        struct run *again = run_alone(prepared->plan, NULL);
        explorer.is_repeatable =
            again->observer->digest == undisturbed->observer->digest || interrupt_should_stop(NULL);
        explorer.fails_unaided =
            prepared->scenario->faults.count == 0 && outcome == OUTCOME_ABORTED;
        run_destroy(again);
    }
    run_destroy(undisturbed);
    return explorer;
}

bool explorer_forbids_hangs(const struct explorer *explorer)
{
    const struct job *job = &explorer->dimensions.scenario->job;
    return job->rpc.deadline_ns != NEVER &&
           (job->barrier.timeout_ns != NEVER || !job_waits_for_trainers(job)) &&
           (job->heter.rpc.deadline_ns != NEVER || job->cluster.heters == 0);
}

static struct failure failure_named(enum failure_kind kind, const char *name)
{
    struct failure failure = {.kind = kind};
    snprintf(failure.name, sizeof failure.name, "%s", name);
    return failure;
}

bool failure_equals(const struct failure *a, const struct failure *b)
{
    return a->kind == b->kind && strcmp(a->name, b->name) == 0;
}

static struct failure failure_behind(const struct explorer *explorer, const struct run *run,
                                     const struct expectation *broken)
{
    const struct observer *observer = run->observer;
    const enum outcome outcome = observer->verdict.outcome;
    const char *key = broken->key;
    if (strcmp(key, "violations") == 0 && observer->violations.count > 0)
        return failure_named(FAILURE_VIOLATION, observer->violations.kept[0].invariant);
    if (strcmp(key, "outcome") == 0 && outcome == OUTCOME_HUNG && explorer_forbids_hangs(explorer))
        return failure_named(FAILURE_HANG, "hung");
    /* Every run would be a clean abort, and the search would pass without having tried anything. */
    if (strcmp(key, "outcome") == 0 && explorer->fails_unaided)
        return failure_named(FAILURE_SCRIPT, "aborted");
    /* A job that ended early has no final parameters to compare. */
    if (!broken->stated || (strcmp(key, "same_parameters_as") == 0 && outcome != OUTCOME_COMPLETED))
        return (struct failure){0};
    return failure_named(FAILURE_EXPECTATION, key);
}

/* A violation explains a hang, and a hang an expectation, so the lowest kind is the one to tell. */
static struct failure find_failure(const struct explorer *explorer, const struct run *run)
{
    struct failure found = {0};
    for (size_t i = 0; i < run->result->expectations.count; i++) {
        const struct expectation *expectation = &run->result->expectations.items[i];
        if (expectation->held) continue;
        const struct failure failure = failure_behind(explorer, run, expectation);
        if (failure.kind != NO_FAILURE && (found.kind == NO_FAILURE || failure.kind < found.kind))
            found = failure;
    }
    return found;
}

static struct trial_result examine(const struct explorer *explorer, const struct run *run)
{
    const struct scenario *scenario = run->plan->scenario;
    const struct statistics *statistics = &run->observer->statistics;
    struct trial_result tried = {
        .outcome = run->observer->verdict.outcome,
        .reacted = {[REACTION_TIMEOUT] = run->result->barrier_timeouts.count > 0 ||
                                         (run->plan->script && run->result->incident &&
                                          run->result->incident->kind == INCIDENT_TIMEOUT),
                    [REACTION_EVICTION] = statistics->evictions > 0,
                    [REACTION_RESTART] = statistics->restarts > 0,
                    [REACTION_ROLLBACK] = statistics->rollbacks > 0}};
    tried.was_interrupted = interrupt_should_stop(NULL);
    if (!tried.was_interrupted) tried.failure = find_failure(explorer, run);
    for (size_t i = explorer->dimensions.scenario->faults.count; i < scenario->faults.count; i++)
        if (statistics->fired[i] > 0) tried.fired[scenario->faults.items[i].kind]++;
    return tried;
}

static struct prepared prepare_quietly(const struct explorer *explorer,
                                       const struct document *document)
{
    struct problems problems = {0};
    const struct prepared prepared = workspace_prepare(explorer->workspace, document, &problems);
    problems_free(&problems);
    return prepared;
}

struct trial_result explorer_try(const struct explorer *explorer, const struct trial *trial,
                                 struct listener *listener)
{
    struct document *document = trial_write(trial, explorer->dimensions.scenario);
    struct prepared prepared = prepare_quietly(explorer, document);
    document_destroy(document);
    if (!prepared.plan) return (struct trial_result){.outcome = OUTCOME_OPEN};
    struct run *run = run_alone(prepared.plan, listener);
    const struct trial_result tried = examine(explorer, run);
    run_destroy(run);
    prepared_free(&prepared);
    return tried;
}

struct result *explorer_replay(const struct explorer *explorer, const struct document *document)
{
    struct prepared prepared = prepare_quietly(explorer, document);
    if (!prepared.plan) return NULL;
    struct run *run =
        run_plan(prepared.plan, &(struct run_options){.ranks = RANKS_ALONE, .wants_parting = true});
    struct result *result = run->result;
    run->result = NULL;
    run_destroy(run);
    prepared_free(&prepared);
    return result;
}
