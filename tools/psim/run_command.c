#include "sim/run/run.h"
#include "sim/summary/explain.h"
#include "tools/psim/interrupt.h"
#include "tools/psim/workspace.h"

#include <string.h>
#include <xxhash.h>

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

static void print_summary(const struct workspace *workspace, const struct run *run)
{
    struct text text = {0};
    add_ranks(&text, &run->plan->job.cluster, run->ranks);
    explain_results(&text, run->summary);
    if (json_is_object(json_object_get(run->summary, "incident"))) {
        char *replay = workspace_replay_line(workspace, run->plan->scenario);
        text_add(&text, "\n");
        explain_diagnosis(&text, run->summary);
        text_add(&text, "  replay   %s\n\n", replay);
        free(replay);
    }
    explain_violations(&text, run->summary);
    explain_expectations(&text, run->summary);
    text_add(&text, "%s\n", run->passed ? "passed" : "failed");
    fputs(text.items, stdout);
    free(text.items);
}

/* Each rank reads the files for itself, and on other hosts they may be other files. */
static uint64_t fingerprint(const struct plan *plan)
{
    char *text = document_print(plan->scenario->document);
    uint64_t hash = XXH3_64bits(text, strlen(text));
    free(text);
    for (size_t i = 0; i < plan->files.count; i++)
        hash = XXH3_64bits_withSeed(&plan->files.items[i].hash, sizeof hash, hash);
    return hash;
}

static int run_and_report(const struct workspace *workspace, const struct plan *plan)
{
    const struct invocation *invocation = workspace->invocation;
    interrupt_catch();
    struct run *run = run_plan(plan, &(struct run_options){.ranks = invocation->ranks,
                                                           .should_stop = interrupt_should_stop,
                                                           .wants_loss = true,
                                                           .wants_snapshots = true});
    if (!run) return EXIT_PASSED;
    if (invocation_option(invocation, "--json")) {
        char *json = json_print(run->summary);
        puts(json);
        free(json);
    } else if (!invocation_option(invocation, "--quiet")) {
        print_summary(workspace, run);
    }
    const bool passed = run->passed;
    run_destroy(run);
    return passed ? EXIT_PASSED : EXIT_FAILED;
}

static int run(const struct invocation *invocation)
{
    const char *path = invocation->operands.items[0];
    struct problems problems = {0};
    struct workspace workspace = workspace_open(invocation, &problems);
    workspace.ranks_for_trainers = invocation->ranks.count;
    struct document *document = workspace_read(&workspace, path, &problems);
    struct prepared prepared = workspace_prepare(&workspace, document, &problems);
    int status = (int)ranks_report(invocation->ranks, &problems);
    if (status == EXIT_PASSED && invocation->ranks.count > 1 &&
        !ranks_agree(invocation->ranks, fingerprint(prepared.plan))) {
        problems_error(&problems, (struct place){path, 0},
                       "the ranks see different versions of this scenario or its files");
        status = (int)ranks_report(invocation->ranks, &problems);
    }
    if (status == EXIT_PASSED) status = run_and_report(&workspace, prepared.plan);
    prepared_free(&prepared);
    document_destroy(document);
    workspace_close(&workspace);
    return status;
}

const struct command run_command = {
    .name = "run",
    .operands = "SCENARIO",
    .summary = "Run one scenario. The word `run` may be left out.",
    .flags =
        (const struct flag[]){
            {"--clock", "virtual|wall", "the same as --set run.clock=..."},
            {"--json", NULL, "print the summary as one JSON object, and nothing else"},
            {"--quiet", NULL, "print nothing but errors and warnings"},
            {0},
        },
    .reads_scenarios = true,
    .least_operands = 1,
    .most_operands = 1,
    .run = run,
};
