#include "sim/run/farm.h"
#include "sim/scenario/quantity.h"
#include "sim/summary/explain.h"
#include "sim/text/path.h"
#include "src/base/duration.h"
#include "src/base/fatal.h"
#include "tools/explore/coverage.h"
#include "tools/explore/last_words.h"
#include "tools/explore/reproducer.h"
#include "tools/psim/interrupt.h"
#include "tools/psim/progress.h"

#include <errno.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

enum { DEFAULT_RUNS = 1000 };

/* If a failure needs more than a few faults, so many more runs are tried for a simpler one. */
enum { FEW_FAULTS = 2, SECOND_LOOKS = 100 };

struct campaign {
    const struct invocation *invocation;
    uint64_t runs;
    int64_t limit_ns;
    const char *save; /* May be NULL. */
    struct explorer explorer;

    /* On rank 0. */
    struct progress progress;
    struct coverage coverage;
    struct shrunk smallest; /* All zeros until a run fails. */
    uint64_t last_look;
    const char *ended_by;
};

/* ---- The command line ---- */

static void read_bounds(struct campaign *campaign, struct problems *problems)
{
    const char *runs = invocation_option(campaign->invocation, "--runs");
    const char *limit = invocation_option(campaign->invocation, "--for");
    struct text why = {0};
    campaign->runs = limit ? UINT64_MAX : DEFAULT_RUNS;
    campaign->limit_ns = NEVER;
    if (runs && !(parse_count(runs, &campaign->runs, &why) &&
                  (campaign->runs > 0 || refuse(&why, "it must be more than 0"))))
        problems_error(problems, (struct place){"--runs", 0}, "%s", why.items);
    why.count = 0;
    if (limit && !(parse_limit(limit, &campaign->limit_ns, &why) &&
                   (campaign->limit_ns > 0 || refuse(&why, "it must be more than 0"))))
        problems_error(problems, (struct place){"--for", 0}, "%s", why.items);
    free(why.items);
}

/* Better now than after an hour of exploring. The file itself is made only if there is a failure.
 */
static void check_writable(const char *path, struct problems *problems)
{
    struct stat status;
    const bool exists = stat(path, &status) == 0;
    char *folder = path_beside(path, ".");
    if (!*path)
        problems_error(problems, (struct place){"--save", 0}, "needs a file name");
    else if (exists && S_ISDIR(status.st_mode))
        problems_error(problems, (struct place){path, 0}, "is a folder; name a file in it");
    else if (path_holds_other(path, ".ini", "`psim explore`"))
        problems_error(problems, (struct place){path, 0},
                       "is not a scenario, so it is not overwritten");
    else if (access(exists ? path : folder, W_OK) != 0)
        problems_errno(problems, (struct place){path, 0}, "cannot be written");
    free(folder);
}

static struct prepared prepare(struct workspace *workspace, const struct campaign *campaign,
                               struct problems *problems)
{
    struct document *document =
        workspace_read(workspace, campaign->invocation->operands.items[0], problems);
    struct prepared prepared = workspace_prepare(workspace, document, problems);
    document_destroy(document);
    if (!prepared.plan) return prepared;
    if (prepared.scenario->clock == CLOCK_WALL)
        problems_error(problems, scenario_place(prepared.scenario, "run", "clock"),
                       "exploring needs runs that replay; add --set run.clock=virtual");
    if (campaign->save && campaign->invocation->ranks.rank == 0) {
        workspace_guard_output(workspace, prepared.plan, campaign->save, problems);
        if (problems->error_count == 0) check_writable(campaign->save, problems);
    }
    return prepared;
}

/* ---- The search ---- */

static void try_run(void *context, uint64_t run, struct farm_result *result)
{
    const struct explorer *explorer = &((const struct campaign *)context)->explorer;
    const struct trial trial = trial_draw(&explorer->terrain, run);
    const struct trial_result tried = explorer_try(explorer, &trial);
    farm_result_add(result, &tried, sizeof tried);
}

static bool has_failure(const struct campaign *campaign)
{
    return campaign->smallest.failure.kind != NO_FAILURE;
}

static void keep_if_smallest(struct campaign *campaign, uint64_t run, const struct failure *failure)
{
    const struct shrunk shrunk = shrink(&campaign->explorer, run, failure);
    if (!has_failure(campaign)) campaign->last_look = run + SECOND_LOOKS;
    if (!has_failure(campaign) || shrunk.trial.fault_count < campaign->smallest.trial.fault_count)
        campaign->smallest = shrunk;
    if (shrunk.trial.fault_count <= FEW_FAULTS) campaign->last_look = run;
}

static bool take_result(void *context, uint64_t run, const void *bytes, size_t size)
{
    struct campaign *campaign = context;
    const struct trial_result *tried = bytes;
    ASSERT(size == sizeof *tried);
    if (interrupt_should_stop(NULL)) {
        campaign->ended_by = "signal";
        return false;
    }
    ASSERT(tried->outcome != OUTCOME_OPEN);
    coverage_add(&campaign->coverage, tried);
    progress_update(&campaign->progress, run + 1);
    if (tried->failure.kind != NO_FAILURE) keep_if_smallest(campaign, run, &tried->failure);
    if (has_failure(campaign) && run == campaign->last_look)
        campaign->ended_by = "failure";
    else if (run + 1 == campaign->runs)
        campaign->ended_by = "runs";
    else if (progress_elapsed_ns(&campaign->progress) >= campaign->limit_ns)
        campaign->ended_by = "time";
    return !campaign->ended_by;
}

/* ---- The report ---- */

static bool save(const char *path, const char *text, struct problems *problems)
{
    FILE *file = fopen(path, "w");
    const bool is_written = file && fputs(text, file) >= 0;
    if (file && fclose(file) == 0 && is_written) return true;
    problems_environment(problems, (struct place){path, 0}, "cannot be written: %s",
                         strerror(errno));
    return false;
}

static json_t *replay_line(const struct campaign *campaign)
{
    char *path = path_shell_quote(campaign->save);
    struct text line = {0};
    text_add(&line, "psim %s", path);
    free(path);
    for (size_t i = 0; i < campaign->invocation->options.count; i++) {
        const struct option_use *option = &campaign->invocation->options.items[i];
        if (strcmp(option->name, "--plugin") != 0) continue;
        path = path_shell_quote(option->value);
        text_add(&line, " --plugin %s", path);
        free(path);
    }
    return json_owned_text(text_take(&line));
}

static json_t *report_failure(const struct campaign *campaign, struct problems *problems)
{
    static const char *const kinds[] = {[FAILURE_VIOLATION] = "violation",
                                        [FAILURE_HANG] = "hang",
                                        [FAILURE_EXPECTATION] = "expectation"};
    const struct shrunk *shrunk = &campaign->smallest;
    struct reproducer reproducer = reproducer_make(&campaign->explorer, shrunk, campaign->save);
    const bool is_saved = campaign->save && save(campaign->save, reproducer.text, problems);
    json_t *report = json_object();
    json_put(report, "run", json_count(shrunk->run + 1));
    json_put(report, "kind", json_string(kinds[shrunk->failure.kind]));
    json_put(report, "name", json_text(shrunk->failure.name));
    json_put(report, "message", json_text(reproducer.message));
    json_put(report, "faults_drawn", json_count(shrunk->faults_drawn));
    json_put(report, "faults", json_count(shrunk->trial.fault_count));
    json_put(report, "shrinking_runs", json_count(shrunk->attempts));
    json_put(report, "saved", is_saved ? json_text(campaign->save) : json_null());
    json_put(report, "replay", is_saved ? replay_line(campaign) : json_null());
    json_put(report, "text", json_text(reproducer.text));
    json_put(report, "summary", json_incref(reproducer.summary));
    reproducer_free(&reproducer);
    return report;
}

static void explain_failure(struct text *text, const json_t *failure)
{
    const json_t *summary = json_object_get(failure, "summary");
    const uint64_t faults = (uint64_t)json_number_at(failure, "faults");
    const uint64_t nodes = (uint64_t)(json_number_at(summary, "cluster.servers") +
                                      json_number_at(summary, "cluster.trainers") +
                                      json_number_at(summary, "cluster.heters"));
    text_add(text, "failure    in run %.0f: %s\n", json_number_at(failure, "run"),
             json_text_at(failure, "message"));
    text_add(text, "shrunk     from %.0f to %llu fault%s on %llu node%s, in %.0f more runs\n",
             json_number_at(failure, "faults_drawn"), (unsigned long long)faults, plural(faults),
             (unsigned long long)nodes, plural(nodes), json_number_at(failure, "shrinking_runs"));
    if (json_is_object(json_object_get(summary, "incident"))) {
        text_add(text, "\n");
        explain_diagnosis(text, summary);
    }
    if (json_is_string(json_object_get(failure, "saved")))
        text_add(text, "\nsaved      %s\nreplay     %s\n", json_text_at(failure, "saved"),
                 json_text_at(failure, "replay"));
    else
        text_add(text, "\n%s\n# --save FILE.ini keeps the scenario above.\n\n",
                 json_text_at(failure, "text"));
}

static void print_report(const struct campaign *campaign, const json_t *report)
{
    const json_t *failure = json_object_get(report, "failure");
    struct text text = {0};
    if (invocation_option(campaign->invocation, "--json")) {
        text.items = json_print(report);
    } else {
        if (json_is_object(failure)) explain_failure(&text, failure);
        coverage_explain(&text, report);
        text_add(&text, "%s%s", json_is_object(failure) ? "failed" : "passed",
                 strcmp(campaign->ended_by, "signal") == 0 ? " (a signal ended the search)" : "");
    }
    puts(text.items);
    free(text.items);
}

static void conclude(struct campaign *campaign, struct problems *problems)
{
    const struct scenario *scenario = campaign->explorer.terrain.scenario;
    const bool passed = !has_failure(campaign);
    json_t *report = json_pack(
        "{ss so so sb ss}", "command", "explore", "scenario", json_text(scenario->document->path),
        "seed", json_count(scenario->seed), "passed", passed, "ended_by", campaign->ended_by);
    progress_clear(&campaign->progress);
    coverage_put(&campaign->coverage, report);
    json_put(report, "failure", passed ? json_null() : report_failure(campaign, problems));
    print_report(campaign, report);
    json_decref(report);
}

static int explore(const struct invocation *invocation)
{
    const struct ranks ranks = invocation->ranks;
    struct problems problems = {0};
    struct campaign campaign = {invocation, .save = invocation_option(invocation, "--save")};
    struct workspace workspace = workspace_open(invocation, &problems);
    struct prepared prepared = prepare(&workspace, &campaign, &problems);
    read_bounds(&campaign, &problems);
    enum exit_status status = ranks_report(ranks, &problems);
    if (status == EXIT_PASSED) {
        interrupt_catch();
        last_words_install();
        campaign.progress = progress_start("runs", campaign.runs % UINT64_MAX, ranks.rank == 0);
        if (campaign.limit_ns != NEVER) campaign.progress.limit_ns = campaign.limit_ns;
        campaign.explorer = explorer_make(&workspace, &prepared);
        farm_run(&(struct farm){ranks, campaign.runs, try_run, take_result, &campaign});
        if (ranks.rank == 0) conclude(&campaign, &problems);
        status = ranks_report(ranks, &problems);
    }
    prepared_free(&prepared);
    workspace_close(&workspace);
    return status == EXIT_PASSED && has_failure(&campaign) ? EXIT_FAILED : (int)status;
}

const struct command explore_command = {
    .name = "explore",
    .operands = "SCENARIO",
    .summary = "Run a scenario under random faults, and shrink the first failure.",
    .details = "Each run draws its own faults and timing. A failure is a violation, a hang in "
               "spite of finite\ntimeouts and deadlines, or a stated expectation that does not "
               "hold; a clean abort is none.\nThe exit status is 1 if one is found.",
    .flags =
        (const struct flag[]){
            {"--runs", "N", "stop after so many runs (1000; with --for, no limit)"},
            {"--for", "DURATION", "stop after so much real time, such as 60s"},
            {"--save", "FILE.ini", "write the shrunk failure there, as a scenario"},
            {"--json", NULL, "print the result as one JSON object, and nothing else"},
            {0},
        },
    .reads_scenarios = true,
    .least_operands = 1,
    .most_operands = 1,
    .run = explore,
};
