#include "sim/result/explain.h"
#include "sim/run/crash_report.h"
#include "sim/run/farm.h"
#include "sim/run/script_replay.h"
#include "sim/scenario/quantity.h"
#include "sim/text/path.h"
#include "src/base/duration.h"
#include "src/base/fatal.h"
#include "tools/psim/cli/interrupt.h"
#include "tools/psim/cli/progress.h"
#include "tools/psim/explore/coverage.h"
#include "tools/psim/explore/reproducer.h"

#include <errno.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

enum { DEFAULT_RUNS = 1000, DEFAULT_SCRIPT_RUNS = 100 };

/* If a failure needs more than a few faults, so many more runs are tried for a simpler one. */
enum { FEW_FAULTS = 2, SECOND_LOOKS = 100 };

struct search {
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

static void read_bounds(struct search *search, struct problems *problems)
{
    const char *runs = invocation_option(search->invocation, "--runs");
    const char *limit = invocation_option(search->invocation, "--for");
    struct text why = {0};
    search->runs = limit                        ? UINT64_MAX
                   : search->invocation->script ? DEFAULT_SCRIPT_RUNS
                                                : DEFAULT_RUNS;
    search->limit_ns = NEVER;
    if (runs && !(parse_count(runs, &search->runs, &why) &&
                  (search->runs > 0 || refuse(&why, "it must be more than 0"))))
        problems_error(problems, (struct place){"--runs", 0}, "%s", why.items);
    why.count = 0;
    if (limit && !(parse_limit(limit, &search->limit_ns, &why) &&
                   (search->limit_ns > 0 || refuse(&why, "it must be more than 0"))))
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

static struct prepared prepare(struct workspace *workspace, const struct search *search,
                               struct problems *problems)
{
    struct document *document =
        workspace_read(workspace, search->invocation->operands.items[0], problems);
    struct prepared prepared = workspace_prepare(workspace, document, problems);
    document_destroy(document);
    if (!prepared.plan) return prepared;
    if (prepared.scenario->clock == CLOCK_WALL)
        problems_error(problems, scenario_place(prepared.scenario, "run", "clock"),
                       "exploring needs runs that replay; add --set run.clock=virtual");
    if (search->save && search->invocation->ranks.rank == 0) {
        workspace_guard_output(workspace, prepared.plan, search->save, problems);
        if (problems->error_count == 0) check_writable(search->save, problems);
    }
    return prepared;
}

/* ---- The search ---- */

static void try_run(void *context, uint64_t run, struct farm_result *result)
{
    const struct explorer *explorer = &((const struct search *)context)->explorer;
    const struct trial trial = trial_draw(&explorer->dimensions, run);
    const struct trial_result tried = explorer_try(explorer, &trial);
    farm_result_add(result, &tried, sizeof tried);
}

static bool has_failure(const struct search *search)
{
    return search->smallest.failure.kind != NO_FAILURE;
}

static void keep_if_smallest(struct search *search, uint64_t run, const struct failure *failure)
{
    const struct shrunk shrunk = shrink(&search->explorer, run, failure);
    if (!has_failure(search)) search->last_look = run + SECOND_LOOKS;
    if (!has_failure(search) || shrunk.trial.fault_count < search->smallest.trial.fault_count)
        search->smallest = shrunk;
    if (shrunk.trial.fault_count <= FEW_FAULTS) search->last_look = run;
}

static bool take_result(void *context, uint64_t run, const void *bytes, size_t size)
{
    struct search *search = context;
    const struct trial_result *tried = bytes;
    ASSERT(size == sizeof *tried);
    if (interrupt_should_stop(NULL)) {
        search->ended_by = "signal";
        return false;
    }
    ASSERT(tried->outcome != OUTCOME_OPEN);
    coverage_add(&search->coverage, tried);
    progress_update(&search->progress, run + 1);
    if (tried->failure.kind != NO_FAILURE) keep_if_smallest(search, run, &tried->failure);
    if (has_failure(search) && run == search->last_look)
        search->ended_by = "failure";
    else if (run + 1 == search->runs)
        search->ended_by = "runs";
    else if (progress_elapsed_ns(&search->progress) >= search->limit_ns)
        search->ended_by = "time";
    return !search->ended_by;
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

static char *replay_line(const struct search *search)
{
    char *path = path_shell_quote(search->save);
    struct text line = {0};
    text_add(&line, "psim %s", path);
    free(path);
    for (size_t i = 0; i < search->invocation->options.count; i++) {
        const struct option_use *option = &search->invocation->options.items[i];
        if (strcmp(option->name, "--plugin") != 0) continue;
        path = path_shell_quote(option->value);
        text_add(&line, " --plugin %s", path);
        free(path);
    }
    workspace_add_script(search->explorer.workspace, &line);
    return text_take(&line);
}

static json_t *report_failure(const struct search *search, const struct reproducer *reproducer,
                              bool is_saved)
{
    static const char *const kinds[] = {[FAILURE_VIOLATION] = "violation",
                                        [FAILURE_HANG] = "hang",
                                        [FAILURE_EXPECTATION] = "expectation",
                                        [FAILURE_SCRIPT] = "script"};
    const struct shrunk *shrunk = &search->smallest;

    json_t *report = json_object();
    json_put(report, "run", json_count(shrunk->run + 1));
    json_put(report, "kind", json_string(kinds[shrunk->failure.kind]));
    json_put(report, "name", json_text(shrunk->failure.name));
    json_put(report, "message", json_text(reproducer->message));
    json_put(report, "faults_drawn", json_count(shrunk->faults_drawn));
    json_put(report, "faults", json_count(shrunk->trial.fault_count));
    json_put(report, "shrinking_runs", json_count(shrunk->attempts));
    json_put(report, "saved", is_saved ? json_text(search->save) : json_null());
    json_put(report, "replay", is_saved ? json_owned_text(replay_line(search)) : json_null());
    json_put(report, "text", json_text(reproducer->text));
    json_t *summary = result_to_json(reproducer->result);
    json_object_del(summary, "host");
    json_put(report, "summary", summary);
    return report;
}

static void explain_failure(struct text *text, const struct search *search,
                            const struct reproducer *reproducer, bool is_saved)
{
    const struct shrunk *shrunk = &search->smallest;
    const size_t faults = shrunk->trial.fault_count;
    const uint32_t nodes = cluster_size(&reproducer->result->cluster);
    text_add(text, "failure    in run %s: %s\n", label_count(shrunk->run + 1).text,
             reproducer->message);
    text_add(text, "shrunk     from %s to %zu fault%s on %u node%s, in %s more runs\n",
             label_count(shrunk->faults_drawn).text, faults, plural(faults), nodes, plural(nodes),
             label_count(shrunk->attempts).text);
    if (reproducer->result->incident) {
        text_add(text, "\n");
        explain_diagnosis(text, reproducer->result);
    }
    for (size_t i = 0; search->invocation->script && i < reproducer->result->warnings.count; i++)
        text_add(text, "warning    %s\n", reproducer->result->warnings.items[i]);
    if (!is_saved) {
        text_add(text, "\n%s\n# --save FILE.ini keeps the scenario above.\n\n", reproducer->text);
        return;
    }
    char *replay = replay_line(search);
    text_add(text, "\nsaved      %s\nreplay     %s\n", search->save, replay);
    free(replay);
}

static void conclude(struct search *search, struct problems *problems)
{
    const struct scenario *scenario = search->explorer.dimensions.scenario;
    const bool passed = !has_failure(search);
    progress_clear(&search->progress);
    struct reproducer reproducer = {0};
    if (!passed) reproducer = reproducer_make(&search->explorer, &search->smallest, search->save);
    const bool is_saved = !passed && search->save && save(search->save, reproducer.text, problems);

    json_t *report = json_pack(
        "{ss so so sb ss}", "command", "explore", "scenario", json_text(scenario->document->path),
        "seed", json_count(scenario->seed), "passed", passed, "ended_by", search->ended_by);
    coverage_put(&search->coverage, report);
    if (!search->explorer.is_repeatable)
        json_put(report, "warnings", json_pack("[s]", NOT_REPEATABLE));
    if (search->invocation->script)
        json_put(report, "repeatable", json_boolean(search->explorer.is_repeatable));
    if (invocation_option(search->invocation, "--json")) {
        json_put(report, "failure",
                 passed ? json_null() : report_failure(search, &reproducer, is_saved));
        json_put_line(json_incref(report));
    } else {
        struct text text = {0};
        if (!passed) explain_failure(&text, search, &reproducer, is_saved);
        coverage_explain(&text, report);
        if (!search->explorer.is_repeatable) text_add(&text, "warning    %s\n", NOT_REPEATABLE);
        printf("%s%s%s\n", text.items, passed ? "passed" : "failed",
               strcmp(search->ended_by, "signal") == 0 ? " (a signal ended the search)" : "");
        free(text.items);
    }
    json_decref(report);
    reproducer_free(&reproducer);
}

static int explore(const struct invocation *invocation)
{
    const struct ranks ranks = invocation->ranks;
    struct problems problems = {0};
    struct search search = {invocation, .save = invocation_option(invocation, "--save")};
    struct workspace workspace = workspace_open(invocation, &problems);
    struct prepared prepared = prepare(&workspace, &search, &problems);
    read_bounds(&search, &problems);
    enum exit_status status = ranks_report(ranks, &problems);
    if (status == EXIT_PASSED) {
        interrupt_catch();
        crash_report_install(false);
        if (search.limit_ns != NEVER) crash_report_watch((unsigned)(search.limit_ns / SECOND));
        search.progress = progress_start("runs", search.runs % UINT64_MAX, ranks.rank == 0);
        if (search.limit_ns != NEVER) search.progress.limit_ns = search.limit_ns;
        search.explorer = explorer_make(&workspace, &prepared);
        farm_run(&(struct farm){ranks, search.runs, try_run, take_result, &search});
        if (ranks.rank == 0) conclude(&search, &problems);
        status = ranks_report(ranks, &problems);
    }
    prepared_free(&prepared);
    workspace_close(&workspace);
    return status == EXIT_PASSED && has_failure(&search) ? EXIT_FAILED : (int)status;
}

const struct command explore_command = {
    .name = "explore",
    .operands = "[SCENARIO] [-- SCRIPT.py [ARGS...]]",
    .summary = "Run a scenario under random faults, and shrink the first failure.",
    .details = "Each run draws its own faults and timing. A failure is a violation, a hang in "
               "spite of finite\ntimeouts and deadlines, or a stated expectation that does not "
               "hold; a clean abort is none.\nThe exit status is 1 if one is found.",
    .flags =
        (const struct flag[]){
            {"--runs", "N",
             "stop after so many runs (1000, or 100 of a script; with --for, no limit)"},
            {"--for", "DURATION", "stop after so much real time, such as 60s"},
            {"--save", "FILE.ini", "write the shrunk failure there, as a scenario"},
            {"--json", NULL, "print the result as one JSON object, and nothing else"},
            {0},
        },
    .reads_scenarios = true,
    .runs_scripts = true,
    .least_operands = 1,
    .most_operands = 1,
    .run = explore,
};
