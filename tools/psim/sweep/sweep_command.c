#include "sim/result/expectation.h"
#include "sim/run/farm.h"
#include "sim/scenario/quantity.h"
#include "sim/text/path.h"
#include "tools/psim/cli/interrupt.h"
#include "tools/psim/cli/progress.h"
#include "tools/psim/cli/workspace.h"
#include "tools/psim/sweep/figures.h"
#include "tools/psim/sweep/formats.h"
#include "tools/psim/sweep/grid.h"

#include <inttypes.h>
#include <math.h>
#include <string.h>

enum { DEFAULT_SEEDS = 10, SEEDS_MAX = 1000000 };

/* Job j is seed j mod `seeds` of arm j / `seeds`. */
struct sweep {
    struct workspace workspace;
    struct problems problems;
    struct document *document;
    struct grid grid;
    struct gauge gauge;
    uint64_t first_seed;
    uint64_t seeds;
    uint64_t fingerprint; /* Of all arms. */
    /* On rank 0. */
    struct progress progress;
    struct tally tally; /* Of the arm whose results are coming in. */
    json_t *arms;
    uint64_t violations;
    uint64_t first_violation; /* A job. */
};

static bool add_metric(struct gauge *gauge, const char *path, struct text *why)
{
    if (gauge_has_metric(gauge, path)) return true;
    if (gauge->extra_count == EXTRA_METRICS_MAX)
        return refuse(why, "a sweep is limited to %d metrics of your own", EXTRA_METRICS_MAX);
    gauge->extras[gauge->extra_count++] = path;
    return fields_have_path(RESULT_FIELDS, path, why);
}

static void read_option(struct sweep *sweep, const struct option_use *option)
{
    struct text why = {0};
    if (strcmp(option->name, "--vary") == 0)
        grid_add_axis(&sweep->grid, option->value, &sweep->problems);
    if (strcmp(option->name, "--metric") == 0) add_metric(&sweep->gauge, option->value, &why);
    if (strcmp(option->name, "--target-loss") == 0)
        parse_number(option->value, &sweep->gauge.target_loss, &why);
    if (strcmp(option->name, "--seeds") == 0 && parse_count(option->value, &sweep->seeds, &why) &&
        (sweep->seeds < 1 || sweep->seeds > SEEDS_MAX))
        refuse(&why, "must be from 1 to %d", SEEDS_MAX);
    if (strcmp(option->name, "--csv") == 0 &&
        invocation_option(sweep->workspace.invocation, "--json"))
        refuse(&why, "cannot be combined with --json");
    if (why.count > 0)
        problems_error(&sweep->problems, (struct place){option->name, 0}, "%s", why.items);
    free(why.items);
}

static bool same_problem(const struct problem *a, const struct problem *b)
{
    return a->line == b->line && strcmp(a->message, b->message) == 0 &&
           strcmp(a->file ? a->file : "", b->file ? b->file : "") == 0;
}

/* Most of what is wrong with one arm is wrong with many. */
static void add_new_problems(struct problems *all, const struct problems *found)
{
    for (size_t i = 0; i < found->list.count; i++) {
        const struct problem *problem = &found->list.items[i];
        bool is_new = true;
        for (size_t k = 0; k < all->list.count; k++)
            is_new &= !same_problem(problem, &all->list.items[k]);
        if (is_new)
            (problem->is_warning ? problems_warning : problems_error)(
                all, (struct place){problem->file, problem->line}, "%s", problem->message);
    }
    all->status = MAX(all->status, found->status);
}

/* Before any is run, so that the last arm's mistake does not cost the time of all the others. */
static void check_arms(struct sweep *sweep)
{
    bool has_model = false;
    for (size_t arm = 0; arm < grid_arms(&sweep->grid); arm++) {
        struct problems found = {0};
        struct document *document = grid_apply(&sweep->grid, arm, sweep->document, &found);
        struct prepared prepared = workspace_prepare(&sweep->workspace, document, &found);
        if (prepared.plan) {
            sweep->first_seed = prepared.scenario->seed;
            sweep->fingerprint = sweep->fingerprint * 31 + prepared_fingerprint(&prepared);
            has_model |= prepared.plan->corpus != NULL;
        }
        add_new_problems(&sweep->problems, &found);
        prepared_free(&prepared);
        document_destroy(document);
        problems_free(&found);
    }
    if (sweep->problems.error_count > 0) return;
    if (!has_model && !isnan(sweep->gauge.target_loss))
        problems_error(&sweep->problems, (struct place){"--target-loss", 0},
                       "a model of kind `none` has no loss");
    if (sweep->first_seed + sweep->seeds - 1 > INT64_MAX)
        problems_error(&sweep->problems, (struct place){"--seeds", 0},
                       "the last seed must be less than 2^63");
}

static struct prepared prepare_job(struct sweep *sweep, uint64_t job, struct problems *problems)
{
    struct document *document =
        grid_apply(&sweep->grid, job / sweep->seeds, sweep->document, problems);
    char *seed = text_format("%" PRIu64, sweep->first_seed + job % sweep->seeds);
    document_set(document, "run", "seed", seed, NULL);
    free(seed);
    const struct prepared prepared = workspace_prepare(&sweep->workspace, document, problems);
    document_destroy(document);
    return prepared;
}

/* A job that is interrupted, or whose files have gone bad meanwhile, has no result. */
static void run_job(void *context, uint64_t job, struct farm_result *result)
{
    struct sweep *sweep = context;
    if (interrupt_should_stop(NULL)) return;
    struct problems found = {0};
    struct prepared prepared = prepare_job(sweep, job, &found);
    if (prepared.plan) {
        const struct figures figures = gauge_run(&sweep->gauge, prepared.plan);
        if (!interrupt_should_stop(NULL)) farm_result_add(result, &figures, sizeof figures);
    } else {
        add_new_problems(&sweep->problems, &found);
    }
    prepared_free(&prepared);
    problems_free(&found);
}

static void close_arm(struct sweep *sweep, size_t arm)
{
    json_t *settings = json_object();
    for (size_t axis = 0; axis < sweep->grid.axes.count; axis++)
        json_put_as_text(settings, sweep->grid.axes.items[axis].key,
                         json_text(grid_value(&sweep->grid, arm, axis)));
    json_t *row = json_pack("{so}", "settings", settings);
    tally_describe(&sweep->tally, &sweep->gauge, row);
    json_array_append_new(sweep->arms, row);
    sweep->tally = (struct tally){0};
}

static bool take_result(void *context, uint64_t job, const void *bytes, size_t size)
{
    struct sweep *sweep = context;
    const struct figures *figures = bytes;
    if (size == 0) return false;
    if (figures->shares & 1U << SHARE_VIOLATED && sweep->violations++ == 0)
        sweep->first_violation = job;
    tally_add(&sweep->tally, &sweep->gauge, figures);
    if (sweep->tally.runs == sweep->seeds) close_arm(sweep, job / sweep->seeds);
    progress_update(&sweep->progress, job + 1);
    return true;
}

static json_t *describe_axes(const struct grid *grid)
{
    json_t *axes = json_array();
    for (size_t i = 0; i < grid->axes.count; i++) {
        const struct axis *axis = &grid->axes.items[i];
        json_t *values = json_array();
        for (size_t k = 0; k < axis->values.list.count; k++)
            json_array_append_new(values, json_text(axis->values.list.items[k]));
        json_array_append_new(axes,
                              json_pack("{so so}", "key", json_text(axis->key), "values", values));
    }
    return axes;
}

static void print_result(const struct sweep *sweep, bool was_interrupted)
{
    json_t *result = json_pack("{ss}", "command", "sweep");
    json_put(result, "scenario", json_text(sweep->document->path));
    json_put(result, "first_seed", json_count(sweep->first_seed));
    json_put(result, "seeds", json_count(sweep->seeds));
    json_put(result, "confidence", json_real(CONFIDENCE));
    json_put(result, "target_loss", json_figure(sweep->gauge.target_loss));
    json_put(result, "interrupted", json_boolean(was_interrupted));
    json_put(result, "vary", describe_axes(&sweep->grid));
    json_put(result, "metrics", gauge_describe(&sweep->gauge));
    json_put(result, "arms", json_incref(sweep->arms));
    if (invocation_option(sweep->workspace.invocation, "--json")) {
        char *json = json_print(result);
        puts(json);
        free(json);
    } else if (invocation_option(sweep->workspace.invocation, "--csv")) {
        sweep_print_csv(result);
    } else {
        sweep_print_table(result);
    }
    fflush(stdout);
    json_decref(result);
}

static void print_violations(struct sweep *sweep)
{
    struct problems known = {0};
    struct prepared prepared = prepare_job(sweep, sweep->first_violation, &known);
    problems_free(&known);
    if (!prepared.plan) return;
    struct text settings = {0};
    for (size_t axis = 0; axis < sweep->grid.axes.count; axis++) {
        char *setting = grid_setting(&sweep->grid, sweep->first_violation / sweep->seeds, axis);
        char *quoted = path_shell_quote(setting);
        text_add(&settings, " --set %s", quoted);
        free(quoted);
        free(setting);
    }
    char *replay = workspace_replay_with(&sweep->workspace, prepared.scenario, settings.items);
    fprintf(stderr, "psim: %" PRIu64 " run%s broke an invariant; the first is\n  %s\n",
            sweep->violations, plural(sweep->violations), replay);
    free(settings.items);
    free(replay);
    prepared_free(&prepared);
}

static enum exit_status run_arms(struct sweep *sweep)
{
    const struct ranks ranks = sweep->workspace.invocation->ranks;
    const size_t arms = grid_arms(&sweep->grid);
    interrupt_catch();
    sweep->progress = progress_start("runs", arms * sweep->seeds, ranks.rank == 0);
    farm_run(&(struct farm){ranks, arms * sweep->seeds, run_job, take_result, sweep});
    progress_clear(&sweep->progress);
    const enum exit_status status = ranks_report(ranks, &sweep->problems);
    if (status != EXIT_PASSED || ranks.rank > 0) return status;

    const size_t done = json_array_size(sweep->arms);
    print_result(sweep, done < arms);
    if (done < arms) fprintf(stderr, "psim: interrupted after %zu of %zu arms\n", done, arms);
    if (sweep->violations > 0) print_violations(sweep);
    return done < arms || sweep->violations > 0 ? EXIT_FAILED : EXIT_PASSED;
}

static int run_sweep(const struct invocation *invocation)
{
    struct sweep sweep = {.gauge.target_loss = NAN, .seeds = DEFAULT_SEEDS, .arms = json_array()};
    sweep.workspace = workspace_open(invocation, &sweep.problems);
    for (size_t i = 0; i < invocation->options.count; i++)
        read_option(&sweep, &invocation->options.items[i]);
    sweep.document =
        workspace_read(&sweep.workspace, invocation->operands.items[0], &sweep.problems);
    if (sweep.document) check_arms(&sweep);
    enum exit_status status = ranks_report(invocation->ranks, &sweep.problems);
    if (status == EXIT_PASSED)
        status =
            workspace_agree(&sweep.workspace, sweep.fingerprint, invocation->operands.items[0]);
    if (status == EXIT_PASSED) status = run_arms(&sweep);
    json_decref(sweep.arms);
    grid_free(&sweep.grid);
    document_destroy(sweep.document);
    workspace_close(&sweep.workspace);
    return (int)status;
}

const struct command sweep_command = {
    .name = "sweep",
    .operands = "[SCENARIO] [-- SCRIPT.py [ARGS...]]",
    .summary = "Compare settings, each over the same seeds.",
    .details = "VALUES is a list of values and ranges: sync,async or 1..8 or 500ms..2s:250ms or "
               "1..64:x2.\nEvery combination of the lists is an arm, and gets a row of means with "
               "95% intervals.",
    .flags =
        (const struct flag[]){
            {"--vary", "SECTION.KEY=VALUES", "a key and the values to try; repeatable"},
            {"--seeds", "N", "runs per arm, counting up from the scenario's seed (10)"},
            {"--target-loss", "LOSS", "also measure the time until the loss is this low"},
            {"--metric", "PATH", "also average this number of the summary; repeatable"},
            {"--csv", NULL, "print a header and a row per arm"},
            {"--json", NULL, "print one JSON object, which `psim report` can plot"},
            {0},
        },
    .reads_scenarios = true,
    .runs_scripts = true,
    .least_operands = 1,
    .most_operands = 1,
    .run = run_sweep,
};
