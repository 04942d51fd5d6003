#include "tools/psim/explore/repertoire.h"

#include "src/base/duration.h"
#include "src/base/fatal.h"

#include <string.h>

/* ---- Lengths ---- */

bool fault_lengths_add(struct fault_lengths *lengths, int64_t ns)
{
    size_t at = 0;
    while (at < lengths->count && lengths->ns[at] < ns) at++;
    if (at < lengths->count && lengths->ns[at] == ns) return true;
    if (lengths->count == LENGTHS_MAX) return false;
    memmove(&lengths->ns[at + 1], &lengths->ns[at], (lengths->count++ - at) * sizeof ns);
    lengths->ns[at] = ns;
    return true;
}

static int64_t to_two_digits(int64_t ns)
{
    int64_t unit = 1;
    while (ns / unit >= 100) unit *= 10;
    return (ns + unit - 1) / unit * unit;
}

static void add_length(struct fault_lengths *lengths, const struct dimensions *dimensions,
                       double ns)
{
    const int64_t round_ns = to_two_digits(MIN(time_from_double(ns), TIME_MAX / 64));
    fault_lengths_add(lengths, MIN(MAX(round_ns, 1), dimensions->scenario->explore_longest_ns));
}

/* The wait that the limit is for may begin a step after the fault does. */
static void outlast(struct fault_lengths *lengths, const struct dimensions *dimensions,
                    int64_t limit_ns)
{
    if (limit_ns == NEVER) return;
    add_length(lengths, dimensions,
               (double)limit_ns + MAX((double)limit_ns / 4, 2 * (double)dimensions->step_ns));
}

/* How long the others wait for a node. */
static int64_t patience_ns(const struct scenario *scenario)
{
    const struct job *job = &scenario->job;
    /* A script sets its own timeouts, and PyTorch's are half an hour at most. */
    if (scenario->workload == WORKLOAD_SCRIPT && !scenario->script.replaces_timeouts) return HOUR;
    const bool has_timeout = job_waits_for_trainers(job) && job->barrier.timeout_ns != NEVER;
    return has_timeout ? job->barrier.timeout_ns : job->rpc.deadline_ns;
}

/* Few, since the runs grow with their number to the power of the faults. Half a step takes a
 * message or a node out of one exchange, and into the wait for the next. */
static struct fault_lengths usual_lengths(const struct dimensions *dimensions)
{
    struct fault_lengths lengths = {0};
    add_length(&lengths, dimensions, (double)dimensions->step_ns / 2);
    outlast(&lengths, dimensions, dimensions->scenario->job.heartbeat.timeout_ns);
    outlast(&lengths, dimensions, patience_ns(dimensions->scenario));
    return lengths;
}

/* ---- Choices ---- */

static bool is_allowed(const struct repertoire *repertoire, enum fault_kind kind)
{
    return repertoire->dimensions->scenario->explore_faults >> kind & 1;
}

static void offer(struct repertoire *repertoire, struct fault_choices *choices,
                  enum fault_kind kind, int64_t ns)
{
    if (!is_allowed(repertoire, kind)) return;
    ASSERT(choices->count < COUNT_OF(choices->items));
    choices->items[choices->count++] = (struct fault_choice){kind, ns};
    repertoire->kinds |= 1U << kind;
}

static void offer_each_length(struct repertoire *repertoire, struct fault_choices *choices,
                              enum fault_kind kind)
{
    for (size_t i = 0; i < repertoire->lengths.count; i++)
        offer(repertoire, choices, kind, repertoire->lengths.ns[i]);
}

static void offer_stops(struct repertoire *repertoire, struct fault_choices *choices)
{
    if (repertoire->has_crashes_for_good) offer(repertoire, choices, FAULT_CRASH, NEVER);
    if (repertoire->has_restarts) offer_each_length(repertoire, choices, FAULT_CRASH);
    offer_each_length(repertoire, choices, FAULT_PAUSE);
}

/* Whatever befalls a message to a node that is gone, only a reset tells anyone. To drop one of two
 * copies undoes the duplicate. */
static void offer_for_message(struct repertoire *repertoire, struct fault_choices *choices,
                              enum site_kind site, bool skips)
{
    offer(repertoire, choices, FAULT_RESET, NEVER);
    if (skips && site == SITE_VAIN_MESSAGE) return;
    if (!skips || site != SITE_COPY) offer(repertoire, choices, FAULT_DROP, NEVER);
    offer(repertoire, choices, FAULT_DUPLICATE, NEVER);
    offer_each_length(repertoire, choices, FAULT_DELAY);
}

static void fill(struct repertoire *repertoire, enum site_kind site, enum role role, bool skips)
{
    struct fault_choices *choices = &repertoire->at[site][role];
    if (site == SITE_STEP) {
        offer(repertoire, choices, FAULT_NAN, NEVER);
        offer(repertoire, choices, FAULT_ERROR, NEVER);
    } else if (site == SITE_BEFORE || site == SITE_AFTER) {
        offer_stops(repertoire, choices);
        /* A trainer leaves only between two events. */
        if (site == SITE_AFTER && role == ROLE_TRAINER)
            offer(repertoire, choices, FAULT_LEAVE, NEVER);
    } else {
        offer_for_message(repertoire, choices, site, skips);
    }
}

struct repertoire repertoire_make(const struct dimensions *dimensions, struct fault_lengths lengths,
                                  bool skips)
{
    const struct scenario *scenario = dimensions->scenario;
    struct repertoire repertoire = {dimensions,
                                    lengths.count > 0 ? lengths : usual_lengths(dimensions)};
    const bool can_restart = scenario->workload == WORKLOAD_PS;
    repertoire.has_restarts = is_allowed(&repertoire, FAULT_CRASH) && can_restart;
    repertoire.has_crashes_for_good = is_allowed(&repertoire, FAULT_CRASH) &&
                                      (!can_restart || scenario->explore_longest_ns == NEVER);
    for (enum site_kind site = 0; site < SITE_KINDS; site++)
        for (enum role role = 0; role < ROLE_COUNT; role++)
            if (role != ROLE_MANAGER) fill(&repertoire, site, role, skips);
    return repertoire;
}

static struct target target_of(const struct repertoire *repertoire, uint32_t node)
{
    const struct cluster *cluster = &repertoire->dimensions->scenario->job.cluster;
    return (struct target){cluster_role(cluster, node), cluster_index(cluster, node)};
}

const struct fault_choices *repertoire_at(const struct repertoire *repertoire,
                                          const struct site *site)
{
    return &repertoire->at[site->kind][target_of(repertoire, site->node).role];
}

void repertoire_place(const struct repertoire *repertoire, const struct site *site,
                      struct fault_choice choice, struct trial *trial)
{
    ASSERT(trial->fault_count < TRIAL_FAULTS_MAX);
    struct drawn_fault fault = {.kind = choice.kind,
                                .number = repertoire->dimensions->first_number +
                                          (int64_t)trial->fault_count,
                                .node = target_of(repertoire, site->node),
                                .step = site->step,
                                .at_ns = site->step == 0 ? site->time_ns : 0,
                                .point = site->kind == SITE_STEP ? 0 : 1 + site->message_type,
                                .is_after_point = site->kind == SITE_AFTER,
                                .ordinal = site->ordinal,
                                .lasts_ns = choice.ns,
                                .message = ALL_MESSAGES};
    if (FAULT_TRAITS[choice.kind].acts_on_messages) {
        fault.message = site->message_type;
        fault.has_peer = true;
        fault.peer = target_of(repertoire, site->peer);
        fault.count = 1;
        fault.by_ns = choice.kind == FAULT_DELAY ? choice.ns : 0;
        fault.lasts_ns = NEVER;
    }
    trial->faults[trial->fault_count++] = fault;
}
