#include "sim/fields/json.h"
#include "sim/run/crash_report.h"
#include "sim/run/script_replay.h"
#include "sim/scenario/quantity.h"
#include "sim/system/clock.h"
#include "sim/text/path.h"
#include "src/base/duration.h"
#include "tools/psim/cli/interrupt.h"
#include "tools/psim/explore/bound.h"
#include "tools/psim/explore/search.h"

#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

enum { DEFAULT_RUNS = 1000, DEFAULT_SCRIPT_RUNS = 100 };

/* ---- The command line ---- */

static bool parse_positive_count(const char *text, uint64_t *count, struct text *why)
{
    return parse_count(text, count, why) && (*count > 0 || refuse(why, "it must be more than 0"));
}

static bool parse_runs(const char *text, struct search *search, struct text *why)
{
    return parse_positive_count(text, &search->runs, why);
}

static bool parse_time_limit(const char *text, struct search *search, struct text *why)
{
    return parse_limit(text, &search->limit_ns, why) &&
           (search->limit_ns > 0 || refuse(why, "it must be more than 0"));
}

static bool parse_most_faults(const char *text, struct search *search, struct text *why)
{
    uint64_t count = 0;
    if (!parse_positive_count(text, &count, why)) return false;
    search->exhaustive.most_faults = count;
    return count <= TRIAL_FAULTS_MAX || refuse(why, "it is at most %d faults", TRIAL_FAULTS_MAX);
}

static bool parse_lengths(const char *text, struct search *search, struct text *why)
{
    char *copy = text_copy(text);
    bool is_good = true;
    for (char *rest = copy; rest && is_good;) {
        int64_t ns = 0;
        is_good = parse_duration(text_split(&rest, ','), &ns, why) &&
                  (ns > 0 || refuse(why, "each must be more than 0")) &&
                  (fault_lengths_add(&search->exhaustive.lengths, ns) ||
                   refuse(why, "give at most %d", LENGTHS_MAX));
    }
    free(copy);
    return is_good;
}

static void read_options(const struct invocation *invocation, struct search *search,
                         struct problems *problems)
{
    static const struct {
        const char *name;
        bool (*parse)(const char *text, struct search *search, struct text *why);
        bool needs_exhaustive;
    } options[] = {{"--runs", parse_runs},
                   {"--for", parse_time_limit},
                   {"--exhaustive", parse_most_faults},
                   {"--lengths", parse_lengths, true},
                   {"--no_skip", NULL, true}};
    const bool is_exhaustive = invocation_option(invocation, "--exhaustive");
    search->runs = is_exhaustive || invocation_option(invocation, "--for") ? UINT64_MAX
                   : invocation->script                                    ? DEFAULT_SCRIPT_RUNS
                                                                           : DEFAULT_RUNS;
    search->limit_ns = NEVER;
    search->finds_all = invocation_option(invocation, "--all");
    search->exhaustive.skips = !invocation_option(invocation, "--no_skip");
    for (size_t i = 0; i < COUNT_OF(options); i++) {
        const char *value = invocation_option(invocation, options[i].name);
        const struct place place = {options[i].name, 0};
        struct text why = {0};
        if (value && options[i].needs_exhaustive && !is_exhaustive)
            problems_error(problems, place, "it is for --exhaustive");
        else if (value && options[i].parse && !options[i].parse(value, search, &why))
            problems_error(problems, place, "%s", why.items);
        free(why.items);
    }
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

static struct prepared prepare(struct workspace *workspace, struct problems *problems)
{
    const struct invocation *invocation = workspace->invocation;
    const char *save = invocation_option(invocation, "--save");
    struct document *document = workspace_read(workspace, invocation->operands.items[0], problems);
    struct prepared prepared = workspace_prepare(workspace, document, problems);
    document_destroy(document);
    if (!prepared.plan) return prepared;
    if (prepared.scenario->clock == CLOCK_WALL)
        problems_error(problems, scenario_place(prepared.scenario, "run", "clock"),
                       "exploring needs runs that replay; add --set run.clock=virtual");
    if (save && invocation->ranks.rank == 0) {
        workspace_guard_output(workspace, prepared.plan, save, problems);
        if (problems->error_count == 0) check_writable(save, problems);
    }
    return prepared;
}

/* Whether an exhaustive search can be made, and mean anything. */
static void check_exhaustible(struct search *search, const struct invocation *invocation,
                              struct problems *problems)
{
    const struct scenario *scenario = search->explorer.dimensions.scenario;
    if (interrupt_should_stop(NULL)) return;
    if (!search->explorer.is_repeatable)
        problems_error(problems, (struct place){"--exhaustive", 0}, "%s", NOT_REPEATABLE);
    else if (search->placements->repertoire.kinds == 0)
        problems_error(problems, scenario_place(scenario, "explore", "faults"),
                       "--exhaustive places none of these kinds of fault in this job");
    else if (!invocation_option(invocation, "--runs") && !invocation_option(invocation, "--for"))
        bound_check_runs(search->placements, problems);
}

/* Collective. */
static enum exit_status set_up(struct search *search, struct workspace *workspace,
                               const struct prepared *prepared)
{
    struct problems problems = {0};
    const bool is_exhaustive = search->exhaustive.most_faults > 0;
    if (is_exhaustive) bound_check_messages(prepared->plan, &problems);
    if (problems.error_count == 0) search->explorer = explorer_make(workspace, prepared);
    if (problems.error_count == 0 && is_exhaustive) {
        search->placements = placements_create(&search->explorer, search->exhaustive);
        check_exhaustible(search, workspace->invocation, &problems);
    }
    return ranks_report(search->ranks, &problems);
}

/* ---- The report ---- */

static void print_json(const struct search *search, json_t *report)
{
    if (search->placements) json_put(report, "exhausted", bound_to_json(search->placements));
    json_t *failures = failures_to_json(&search->failures);
    json_t *first = json_array_get(failures, 0);
    json_put(report, "failure", first ? json_incref(first) : json_null());
    if (search->finds_all) json_put(report, "failures", json_incref(failures));
    json_decref(failures);
    json_put_line(json_incref(report));
}

static void print_text(const struct search *search, const json_t *report)
{
    const size_t found = search->failures.list.count;
    struct text text = {0};
    failures_explain(&text, &search->failures);
    coverage_explain(&text, report);
    if (search->finds_all && found > 0) failures_list(&text, &search->failures);
    if (search->placements) bound_explain(&text, search->placements, &search->coverage, found);
    if (!search->explorer.is_repeatable) text_add(&text, "warning    %s\n", NOT_REPEATABLE);
    printf("%s%s%s\n", text.items, found == 0 ? "passed" : "failed",
           search->ending == ENDED_BY_SIGNAL ? " (a signal ended the search)" : "");
    free(text.items);
}

static void conclude(struct search *search, const struct invocation *invocation,
                     struct problems *problems)
{
    const struct scenario *scenario = search->explorer.dimensions.scenario;
    failures_finish(&search->failures, invocation_option(invocation, "--save"), problems);
    json_t *report =
        json_pack("{ss so so sb ss}", "command", "explore", "scenario",
                  json_text(scenario->document->path), "seed", json_count(scenario->seed), "passed",
                  search->failures.list.count == 0, "ended_by", ENDING_NAMES[search->ending]);
    coverage_put(&search->coverage, report);
    if (!search->explorer.is_repeatable)
        json_put(report, "warnings", json_pack("[s]", NOT_REPEATABLE));
    if (invocation->script)
        json_put(report, "repeatable", json_boolean(search->explorer.is_repeatable));
    if (invocation_option(invocation, "--json"))
        print_json(search, report);
    else
        print_text(search, report);
    json_decref(report);
}

static int explore(const struct invocation *invocation)
{
    const struct ranks ranks = invocation->ranks;
    struct problems problems = {0};
    struct search search = {ranks};
    struct workspace workspace = workspace_open(invocation, &problems);
    struct prepared prepared = prepare(&workspace, &problems);
    read_options(invocation, &search, &problems);
    enum exit_status status = ranks_report(ranks, &problems);
    if (status == EXIT_PASSED) {
        interrupt_catch();
        crash_report_install(false);
        if (search.limit_ns != NEVER) crash_report_watch((unsigned)(search.limit_ns / SECOND));
        search.started_ns = monotonic_ns();
        status = set_up(&search, &workspace, &prepared);
    }
    if (status == EXIT_PASSED) {
        search_run(&search);
        if (ranks.rank == 0) conclude(&search, invocation, &problems);
        status = ranks_report(ranks, &problems);
    }
    if (status == EXIT_PASSED && search.failures.list.count > 0) status = EXIT_FAILED;
    failures_free(&search.failures);
    placements_destroy(search.placements);
    prepared_free(&prepared);
    workspace_close(&workspace);
    return (int)status;
}

const struct command explore_command = {
    .name = "explore",
    .operands = "[SCENARIO] [-- SCRIPT.py [ARGS...]]",
    .summary = "Run a scenario under random faults, and shrink the first failure.",
    .details =
        "Each run draws its own faults and timing. A failure is a violation, a hang in "
        "spite of finite\ntimeouts and deadlines, or a stated expectation that does not "
        "hold; a clean abort is none.\nThe exit status is 1 if one is found. With --exhaustive "
        "nothing is drawn, and a search that\nfinds nothing says what it has shown.",
    .flags =
        (const struct flag[]){
            {"--runs", "N",
             "stop after so many runs (1000, or 100 of a script; with --for, no limit)"},
            {"--for", "DURATION", "stop after so much real time, such as 60s"},
            {"--all", NULL, "go on after a failure, and shrink each distinct one"},
            {"--exhaustive", "K", "try every placement of up to K faults, in a small job"},
            {"--lengths", "DURATIONS",
             "how long its delays, pauses and restarts are, such as 1ms,90s"},
            {"--no_skip", NULL, "have it also try the placements that cannot differ"},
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
