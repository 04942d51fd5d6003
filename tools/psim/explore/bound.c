#include "tools/psim/explore/bound.h"

#include "sim/fields/json.h"
#include "tools/psim/cli/interrupt.h"

#include <inttypes.h>

/* The limits on runs are about an hour of one core. */
enum { MESSAGES_MAX = 20000, RUNS_MAX = 20000000, SCRIPT_RUNS_MAX = 20000 };

static const struct place OPTION = {"--exhaustive", 0};

/* ---- Before the search ---- */

struct message_count {
    struct listener listener;
    uint64_t messages;
};

static void count_message(struct listener *listener, const struct observation *observation)
{
    (void)observation;
    OWNER(listener, struct message_count, listener)->messages++;
}

static bool has_seen_enough(void *context)
{
    return ((const struct message_count *)context)->messages > MESSAGES_MAX ||
           interrupt_should_stop(NULL);
}

void bound_check_messages(const struct plan *plan, struct problems *problems)
{
    struct message_count count = {{.kinds = OBS_BIT(OBS_SENT), .observe = count_message}};
    run_destroy(run_plan(plan, &(struct run_options){.ranks = RANKS_ALONE,
                                                     .listeners = &count.listener,
                                                     .traces_messages = true,
                                                     .should_stop = has_seen_enough,
                                                     .stop_context = &count}));
    if (count.messages > MESSAGES_MAX)
        problems_error(problems, OPTION,
                       "the job sends more than %d messages, too many to try faults at each; "
                       "start from 2 trainers and 3 steps",
                       MESSAGES_MAX);
}

static struct label label_roughly(double count)
{
    struct label label;
    snprintf(label.text, sizeof label.text, "%.2g", count);
    if (count < 1e12) snprintf(label.text, sizeof label.text, "%.0f", strtod(label.text, NULL));
    return label;
}

void bound_check_runs(struct placements *placements, struct problems *problems)
{
    const bool is_script = placements->explorer->dimensions.scenario->workload == WORKLOAD_SCRIPT;
    const int limit = is_script ? SCRIPT_RUNS_MAX : RUNS_MAX;
    const size_t most = placements->settings.most_faults;
    double runs[TRIAL_FAULTS_MAX + 1];
    placements_estimate(placements, runs);
    size_t affordable = most;
    while (runs[affordable] > limit) affordable--;
    if (affordable == most) return;
    struct text text = {0};
    text_add(&text, "up to %zu fault%s in this job would take about %s runs, and the limit is %d. ",
             most, plural(most), label_roughly(runs[most]).text, limit);
    if (affordable > 0)
        text_add(&text, "--exhaustive %zu takes about %s. ", affordable,
                 label_roughly(runs[affordable]).text);
    problems_error(
        problems, OPTION,
        "%sTake fewer steps, nodes, --lengths or [explore] faults; or give --for or --runs, "
        "to go as far as that allows",
        text.items);
    free(text.items);
}

/* ---- After it ---- */

json_t *bound_to_json(const struct placements *placements)
{
    const struct repertoire *repertoire = &placements->repertoire;
    const int64_t exhausted = placements_exhausted(placements);
    json_t *kinds = json_array();
    for (size_t kind = 0; kind < FAULT_KINDS; kind++)
        if (repertoire->kinds >> kind & 1)
            json_array_append_new(kinds, json_string(FAULT_NAMES[kind]));
    json_t *lengths = json_array();
    for (size_t i = 0; i < repertoire->lengths.count; i++)
        json_array_append_new(lengths, json_time(repertoire->lengths.ns[i]));
    json_t *bound = json_object();
    json_put(bound, "faults", exhausted < 0 ? json_null() : json_integer(exhausted));
    json_put(bound, "kinds", kinds);
    json_put(bound, "lengths", lengths);
    json_put(bound, "astray", json_count(placements->astray));
    return bound;
}

static void add_kinds(struct text *text, uint32_t kinds)
{
    for (; kinds; kinds &= kinds - 1)
        text_add(text, "%s%s", FAULT_NAMES[__builtin_ctz(kinds)], kinds & (kinds - 1) ? ", " : "");
}

static void explain_repertoire(struct text *text, const struct repertoire *repertoire)
{
    const uint32_t of_nodes = 1U << FAULT_CRASH | 1U << FAULT_PAUSE | 1U << FAULT_LEAVE;
    const uint32_t of_passes = 1U << FAULT_NAN | 1U << FAULT_ERROR;
    const struct {
        uint32_t kinds;
        const char *where;
    } groups[] = {{~(of_nodes | of_passes), "each message"},
                  {of_nodes, "each point"},
                  {of_passes, "each step"}};
    const char *separator = "placed     ";
    for (size_t i = 0; i < COUNT_OF(groups); i++) {
        if (!(repertoire->kinds & groups[i].kinds)) continue;
        text_add(text, "%s", separator);
        add_kinds(text, repertoire->kinds & groups[i].kinds);
        text_add(text, " at %s", groups[i].where);
        separator = "; ";
    }
    if (repertoire->has_restarts || repertoire->kinds & (1U << FAULT_PAUSE | 1U << FAULT_DELAY)) {
        for (size_t i = 0; i < repertoire->lengths.count; i++)
            text_add(text, "%s%s", i == 0 ? "\nlengths    " : ", ",
                     label_exact_duration(repertoire->lengths.ns[i]).text);
        if (repertoire->has_crashes_for_good)
            text_add(text, "; a crash %s for good", repertoire->has_restarts ? "also" : "is");
    }
    text_add(text, "\n");
}

static void add_job(struct text *text, const struct dimensions *dimensions)
{
    const struct cluster *cluster = &dimensions->scenario->job.cluster;
    text_add(text, "%u trainer%s", cluster->trainers, plural(cluster->trainers));
    if (cluster->servers > 1) text_add(text, ", %u servers", cluster->servers);
    if (cluster->heters > 0)
        text_add(text, ", %u heter%s", cluster->heters, plural(cluster->heters));
    text_add(text, " and %" PRId64 " step%s", dimensions->steps,
             plural((uint64_t)dimensions->steps));
}

static uint32_t kinds_left_out(const struct placements *placements)
{
    const enum workload_kind workload = placements->explorer->dimensions.scenario->workload;
    uint32_t kinds = 0;
    for (enum fault_kind kind = 0; kind < FAULT_KINDS; kind++)
        if (FAULT_TRAITS[kind].is_for_scripts ? workload == WORKLOAD_SCRIPT
                                              : kind != FAULT_LEAVE || workload == WORKLOAD_PS)
            kinds |= 1U << kind;
    return kinds & ~placements->repertoire.kinds;
}

static void explain_outside(struct text *text, const struct placements *placements,
                            const struct coverage *coverage)
{
    text_add(
        text,
        "outside    more faults, nodes or steps; other lengths, timings, seeds and settings; ");
    add_kinds(text, kinds_left_out(placements));
    text_add(text, "\n");
    if (placements->explorer->dimensions.scenario->job.cluster.managers > 0)
        text_add(text,
                 "           the manager, which never fails, and the messages that it sends\n");
    const uint64_t hung = coverage->outcomes[OUTCOME_HUNG];
    if (hung > 0 && !explorer_forbids_hangs(placements->explorer))
        text_add(text,
                 "           hangs, of which there were %s: a timeout or deadline is `never`\n",
                 label_count(hung).text);
    if (coverage->outcomes[OUTCOME_COMPLETED] == 0)
        text_add(text, "           the end of the job: no run completed\n");
    const uint64_t stopped = coverage->outcomes[OUTCOME_STOPPED];
    if (stopped > 0)
        text_add(text, "           what follows the time limit, which stopped %s run%s\n",
                 label_count(stopped).text, plural(stopped));
}

void bound_explain(struct text *text, const struct placements *placements,
                   const struct coverage *coverage, size_t failures)
{
    const int64_t faults = placements_exhausted(placements);
    const bool is_whole = faults == (int64_t)placements->settings.most_faults;
    if (faults < 1 || (failures > 0 && !is_whole)) {
        if (failures == 0)
            text_add(
                text,
                "shown      nothing: the search ended before it had tried each single fault\n");
        return;
    }
    explain_repertoire(text, &placements->repertoire);
    explain_outside(text, placements, coverage);
    /* A run is known by its first failure, which may hide others. */
    text_add(text, "shown      %s with up to %" PRId64 " fault%s in ",
             failures > 0 ? "no run fails first in another way" : "no failure", faults,
             plural((uint64_t)faults));
    add_job(text, placements->repertoire.dimensions);
    const uint64_t partial = placements->noted < placements->runs ? placements->noted : 0;
    text_add(text, ": %s runs", label_count(coverage->runs - partial).text);
    if (placements->astray > 0)
        text_add(text, ", except at %s places where the fault did not strike",
                 label_count(placements->astray).text);
    if (!is_whole && placements->noted < placements->runs)
        text_add(text, "; nor in %s of the %s with %zu", label_count(partial).text,
                 label_count(placements->runs).text, placements->faults);
    text_add(text, "\n");
}
