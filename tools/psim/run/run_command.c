#include "sim/plan/rank_layout.h"
#include "sim/result/explain.h"
#include "sim/run/run.h"
#include "tools/psim/cli/interrupt.h"
#include "tools/psim/run/outputs.h"

enum { RANKS_LISTED = 8 };

static void add_ranks(struct text *text, const struct cluster *cluster, uint32_t ranks)
{
    const uint32_t nodes = cluster_size(cluster);
    const uint32_t used = MIN(ranks, nodes);
    text_add(text, "ranks      ");
    for (uint32_t rank = 0; rank < MIN(used, RANKS_LISTED); rank++) {
        struct node_set hosted = {0};
        for (uint32_t node = rank; node < nodes; node += used) node_set_append(&hosted, node);
        char *names = node_set_print(&hosted, cluster, 3);
        const char *separator = used < nodes ? "\n           " : ", ";
        text_add(text, "%s%u = %s", rank > 0 ? separator : "", rank, names);
        free(names);
        node_set_free(&hosted);
    }
    if (used > RANKS_LISTED) text_add(text, ", and so on: node n is on rank n mod %u", used);
    if (ranks > nodes)
        text_add(text, "; %u idle (`trainers = ranks` would use all)", ranks - nodes);
    text_add(text, "\n");
}

/* With all nodes on one rank, of several. */
static void add_gathered_ranks(struct text *text, const struct plan *plan, uint32_t ranks)
{
    const uint32_t used = plan->layout == LAYOUT_PIPELINE ? 2 : 1;
    text_add(text, "ranks      %s",
             used == 2 ? "0 = the checks and the record, 1 = all nodes" : "0 = all nodes");
    if (ranks > used) text_add(text, "; %u idle", ranks - used);
    if (plan->scenario->layout == LAYOUT_FASTEST)
        text_add(text, " (spreading the nodes would be slower)");
    text_add(text, "\n");
}

/* Where faults combine, the one that ended the job need not be the one to mend. */
static void add_doubt(struct text *text, const struct result *result)
{
    size_t fired = 0;
    for (size_t i = 0; i < result->faults.count; i++) fired += result->faults.items[i].fired > 0;
    if (fired > 1 && (result->outcome == OUTCOME_ABORTED || result->outcome == OUTCOME_HUNG))
        text_add(text, "  unproved %zu faults struck; `psim why` runs the job without each\n",
                 fired);
}

static void print_summary(const struct workspace *workspace, const struct run *run,
                          const char *record_path)
{
    struct text text = {0};
    const uint32_t ranks = (uint32_t)run->result->host->ranks;
    if (ranks > 1 && !rank_layout_spreads_nodes(run->plan->layout))
        add_gathered_ranks(&text, run->plan, ranks);
    else
        add_ranks(&text, &run->plan->job->cluster, ranks);
    explain_results(&text, run->result);
    if (run->result->incident) {
        char *replay = workspace_replay_line(workspace, run->plan->scenario);
        text_add(&text, "\n");
        explain_diagnosis(&text, run->result);
        add_doubt(&text, run->result);
        text_add(&text, "  replay   %s\n\n", replay);
        free(replay);
    }
    explain_violations(&text, run->result);
    explain_expectations(&text, run->result);
    if (run->plan->script)
        text_add(&text, "output     %s/trainer.*.log\n", run->plan->script->log_dir);
    if (record_path) text_add(&text, "record     %s\n", record_path);
    text_add(&text, "%s\n", run->result->passed ? "passed" : "failed");
    fputs(text.items, stdout);
    free(text.items);
}

static bool should_stop(void *outputs)
{
    return !outputs_tend(outputs) || interrupt_should_stop(NULL);
}

static int conclude(const struct workspace *workspace, struct outputs *outputs,
                    const struct run *run)
{
    struct problems problems = {0};
    char *record_path = outputs_close(outputs, run, &problems);
    if (invocation_option(workspace->invocation, "--json")) {
        json_put_line(result_to_json(run->result));
    } else if (!invocation_option(workspace->invocation, "--quiet")) {
        print_summary(workspace, run, record_path);
    }
    free(record_path);
    /* So that the errors come last in a log of both streams. */
    if (problems.error_count > 0) fflush(stdout);
    const enum exit_status status = ranks_report(RANKS_ALONE, &problems);
    if (run->has_lost_ranks) return EXIT_ENVIRONMENT;
    if (status != EXIT_PASSED) return (int)status;
    return run->result->passed ? EXIT_PASSED : EXIT_FAILED;
}

static int carry_out(const struct workspace *workspace, const struct plan *plan, const char *source)
{
    const struct invocation *invocation = workspace->invocation;
    struct problems problems = {0};
    struct outputs outputs = {0};
    interrupt_catch();
    if (invocation->ranks.rank == 0) outputs_open(&outputs, workspace, plan, source, &problems);
    int status = (int)ranks_report(invocation->ranks, &problems);
    if (status != EXIT_PASSED) return status;

    const struct run_options options = {.ranks = invocation->ranks,
                                        .listeners = outputs.listeners,
                                        .wants_loss = true,
                                        .wants_snapshots = true,
                                        .wants_parting = true,
                                        .traces_messages = outputs_need_messages(invocation),
                                        .should_stop = should_stop,
                                        .stop_context = &outputs};
    struct run *run = run_plan(plan, &options);
    if (run) status = conclude(workspace, &outputs, run);
    run_destroy(run);
    return status;
}

static int run(const struct invocation *invocation)
{
    struct problems problems = {0};
    struct workspace workspace = workspace_open(invocation, &problems);
    workspace.ranks_for_trainers = invocation->ranks.count;
    struct document *document =
        workspace_read_source(&workspace, invocation->operands.items[0], &problems);
    char *source = document ? document_print(document) : NULL;
    if (document) workspace_override(&workspace, document, &problems);
    struct prepared prepared = workspace_prepare(&workspace, document, &problems);
    int status = (int)ranks_report(invocation->ranks, &problems);
    if (status == EXIT_PASSED)
        status = (int)workspace_agree(&workspace, prepared_fingerprint(&prepared),
                                      invocation->operands.items[0]);
    if (status == EXIT_PASSED) status = carry_out(&workspace, prepared.plan, source);
    prepared_free(&prepared);
    free(source);
    document_destroy(document);
    workspace_close(&workspace);
    return status;
}

const struct command run_command = {
    .name = "run",
    .operands = "[SCENARIO] [-- SCRIPT.py [ARGS...]]",
    .summary = "Run one scenario, or a PyTorch script in it. The word `run` may be left out.",
    .flags =
        (const struct flag[]){
            {"--clock", "virtual|wall", "the same as --set run.clock=..."},
            {"-o", "FILE.h5|none",
             "where the record goes; by default, the scenario's name with .h5, in the current "
             "folder"},
            {"--trace", "FILE.json", "write a trace that Perfetto opens"},
            {"--verbose", NULL, "print every event as a line; with --json, on standard error"},
            {"--trace-steps", "FIRST..LAST", "limit --trace and --verbose to these steps"},
            {"--json", NULL, "print the summary as one JSON object, and nothing else"},
            {"--quiet", NULL, "print nothing but errors and warnings"},
            {0},
        },
    .reads_scenarios = true,
    .runs_scripts = true,
    .least_operands = 1,
    .most_operands = 1,
    .run = run,
};
