#include "tools/psim/explore/search.h"

#include "sim/run/farm.h"
#include "sim/system/clock.h"
#include "src/base/duration.h"
#include "src/base/fatal.h"
#include "tools/psim/cli/interrupt.h"

/* If a drawn failure needs more than a few faults, so many more runs are tried for a simpler one.
 */
enum { FEW_FAULTS = 2, SECOND_LOOKS = 100 };

const char *const ENDING_NAMES[] = {[ENDED_BY_RUNS] = "runs",
                                    [ENDED_BY_TIME] = "time",
                                    [ENDED_BY_FAILURE] = "failure",
                                    [ENDED_BY_SIGNAL] = "signal",
                                    [ENDED_BY_EXHAUSTION] = "exhausted"};

/* What a rank says of a run. It leaves out `trial` unless the run has failed. */
struct run_report {
    struct trial_result tried;
    struct placed_run placed;
    struct trial trial;
};

static size_t report_size(const struct trial_result *tried)
{
    return tried->failure.kind == NO_FAILURE ? offsetof(struct run_report, trial)
                                             : sizeof(struct run_report);
}

static void try_run(void *context, uint64_t job, struct farm_result *result)
{
    struct search *search = context;
    struct run_report report = {0};
    if (search->placements) {
        report.tried = placements_try(search->placements, job, &report.trial, &report.placed);
    } else {
        report.trial = trial_draw(&search->explorer.dimensions, job);
        report.tried = explorer_try(&search->explorer, &report.trial, NULL);
    }
    farm_result_add(result, &report, report_size(&report.tried));
}

/* ---- Failures ---- */

/* Whatever its kind, the failure that shrinks furthest is the one to tell. */
static void keep_smallest(struct search *search, uint64_t run, const struct run_report *report)
{
    const struct shrunk shrunk =
        shrink(&search->explorer, run, &report->trial, &report->tried.failure);
    struct failures *failures = &search->failures;
    if (failures->list.count == 0) {
        failures_add(failures, &shrunk);
        search->last_look = run + SECOND_LOOKS;
    }
    struct shrunk *smallest = &failures->list.items[0].shrunk;
    if (shrunk.trial.fault_count < smallest->trial.fault_count) *smallest = shrunk;
    /* Placements come in the order of their size. */
    if (shrunk.trial.fault_count <= FEW_FAULTS || search->placements) search->last_look = run;
}

static void keep_each(struct search *search, uint64_t run, const struct run_report *report)
{
    if (failures_cover(&search->failures, &report->tried.failure, &report->trial)) return;
    const struct shrunk shrunk =
        shrink(&search->explorer, run, &report->trial, &report->tried.failure);
    failures_add(&search->failures, &shrunk);
}

/* ---- The search ---- */

static enum ending ending_after(const struct search *search, uint64_t run)
{
    const struct placements *placements = search->placements;
    if (!search->finds_all && search->failures.list.count > 0 && run == search->last_look)
        return ENDED_BY_FAILURE;
    if (placements && placements_exhausted(placements) == (int64_t)placements->settings.most_faults)
        return ENDED_BY_EXHAUSTION;
    if (run + 1 == search->runs) return ENDED_BY_RUNS;
    return monotonic_ns() - search->started_ns >= search->limit_ns ? ENDED_BY_TIME : NOT_ENDED;
}

static bool take_result(void *context, uint64_t job, const void *bytes, size_t size)
{
    struct search *search = context;
    const struct run_report *report = bytes;
    const uint64_t run = search->coverage.runs;
    ASSERT(size == report_size(&report->tried));
    if (interrupt_should_stop(NULL) || report->tried.was_interrupted) {
        search->ending = ENDED_BY_SIGNAL;
        return false;
    }
    ASSERT(report->tried.outcome != OUTCOME_OPEN);
    coverage_add(&search->coverage, &report->tried);
    if (search->placements) placements_note(search->placements, &report->placed);
    progress_update(&search->progress, job + 1);
    if (report->tried.failure.kind != NO_FAILURE)
        (search->finds_all ? keep_each : keep_smallest)(search, run, report);
    search->ending = ending_after(search, run);
    return search->ending == NOT_ENDED;
}

static void run_jobs(struct search *search, uint64_t jobs, const char *unit)
{
    search->progress = progress_start(unit, jobs % UINT64_MAX, search->ranks.rank == 0);
    if (search->limit_ns != NEVER)
        search->progress.limit_ns = search->limit_ns - (monotonic_ns() - search->started_ns);
    farm_run(&(struct farm){search->ranks, jobs, try_run, take_result, search});
    progress_clear(&search->progress);
}

/* A level's size is known once the one above it has run. */
static void exhaust(struct search *search)
{
    struct placements *placements = search->placements;
    do {
        char *unit =
            text_format("runs with %zu fault%s", placements->faults, plural(placements->faults));
        run_jobs(search, placements->runs, unit);
        free(unit);
        ranks_share(search->ranks, &search->ending, sizeof search->ending);
    } while (search->ending == NOT_ENDED && placements_descend(placements, search->ranks));
    /* The last levels may have had no run. */
    if (search->ending == NOT_ENDED) search->ending = ENDED_BY_EXHAUSTION;
}

void search_run(struct search *search)
{
    search->failures.explorer = &search->explorer;
    if (search->placements)
        exhaust(search);
    else
        run_jobs(search, search->runs, "runs");
}
