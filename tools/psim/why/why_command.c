#include "sim/run/run.h"
#include "tools/psim/cli/interrupt.h"
#include "tools/psim/why/findings.h"

#include <stdio.h>
#include <string.h>

static void print(const struct findings *findings)
{
    if (invocation_option(findings->experiment->workspace->invocation, "--json")) {
        json_put_line(findings_to_json(findings));
        return;
    }
    struct text text = {0};
    findings_explain(findings, &text);
    fputs(text.items + (text.items[0] == '\n'), stdout);
    free(text.items);
}

static void investigate(struct workspace *workspace, const struct prepared *prepared)
{
    const struct ranks ranks = workspace->invocation->ranks;
    struct experiment experiment = {workspace, prepared->scenario->document,
                                    removals_of(prepared->plan)};
    struct run *run =
        ranks.rank == 0
            ? run_plan(prepared->plan, &(struct run_options){.ranks = RANKS_ALONE,
                                                             .should_stop = interrupt_should_stop})
            : NULL;
    struct measurement *each = experiment_measure_each(&experiment);

    bool has_failed =
        run && run->result->outcome != OUTCOME_COMPLETED && run->result->outcome != OUTCOME_STOPPED;
    ranks_share(ranks, &has_failed, sizeof has_failed);
    const struct causes causes =
        has_failed ? experiment_find_causes(&experiment, each)
                   : (struct causes){NEW_ARRAY(bool, experiment.removals.fault_count), true};
    if (experiment.is_interrupted) memset(causes.is_cause, 0, experiment.removals.fault_count);
    if (run) print(&(struct findings){&experiment, prepared->scenario, run->result, each, causes});

    free(causes.is_cause);
    free(each);
    run_destroy(run);
    removals_free(&experiment.removals);
}

static int why(const struct invocation *invocation)
{
    struct problems problems = {0};
    struct workspace workspace = workspace_open(invocation, &problems);
    struct document *document =
        workspace_read(&workspace, invocation->operands.items[0], &problems);
    struct prepared prepared = workspace_prepare(&workspace, document, &problems);
    if (prepared.plan && prepared.scenario->clock == CLOCK_WALL)
        problems_error(&problems, scenario_place(prepared.scenario, "run", "clock"),
                       "comparing needs runs that replay; add --set run.clock=virtual");
    enum exit_status status = ranks_report(invocation->ranks, &problems);
    if (status == EXIT_PASSED && prepared.plan)
        status = workspace_agree(&workspace, prepared_fingerprint(&prepared),
                                 prepared.scenario->document->path);
    if (status == EXIT_PASSED && prepared.plan) {
        interrupt_catch();
        investigate(&workspace, &prepared);
    }
    prepared_free(&prepared);
    document_destroy(document);
    workspace_close(&workspace);
    return (int)status;
}

const struct command why_command = {
    .name = "why",
    .operands = "[SCENARIO] [-- SCRIPT.py [ARGS...]]",
    .summary = "Measure what each fault and resource costs, by running without it.",
    .details =
        "Every run has the same draws. For a job that fails, it also finds the fewest faults "
        "without which it completes. The exit status is 0 whatever it finds.",
    .flags =
        (const struct flag[]){
            {"--json", NULL, "print the result as one JSON object, and nothing else"},
            {0},
        },
    .reads_scenarios = true,
    .runs_scripts = true,
    .least_operands = 1,
    .most_operands = 1,
    .run = why,
};
