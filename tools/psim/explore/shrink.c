/* Every change makes the trial simpler, and stays only if the failure does. */
#include "tools/psim/explore/shrink.h"

#include "src/base/duration.h"
#include "src/ps/barrier/barriers.h"
#include "tools/psim/cli/interrupt.h"

#include <string.h>

enum { ATTEMPTS_MAX = 5000, OTHER_SEEDS = 8 };

struct shrinker {
    const struct explorer *explorer;
    const struct failure *failure;
    struct trial best;
    struct trial draft; /* Equals `best` between attempts. */
    uint64_t attempts;
    bool has_improved;
};

static bool fails_alike(struct shrinker *shrinker, const struct trial *trial)
{
    shrinker->attempts++;
    const struct trial_result tried = explorer_try(shrinker->explorer, trial, NULL);
    return failure_equals(&tried.failure, shrinker->failure);
}

/* A smaller job misses `loss = < 0.4` or `updates = 100` by being smaller, and proves nothing. */
static bool fails_by_size_alone(struct shrinker *shrinker)
{
    const struct trial *draft = &shrinker->draft;
    if (!document_find_section(shrinker->explorer->dimensions.scenario->document, "expect") ||
        (draft->steps == shrinker->best.steps &&
         memcmp(draft->removed, shrinker->best.removed, sizeof draft->removed) == 0))
        return false;
    struct trial calm = {.seed = draft->seed, .steps = draft->steps};
    memcpy(calm.removed, draft->removed, sizeof calm.removed);
    shrinker->attempts++;
    return explorer_try(shrinker->explorer, &calm, NULL).failure.kind == FAILURE_EXPECTATION;
}

/* Keeps the draft, or takes it back. */
static bool attempt(struct shrinker *shrinker)
{
    const bool holds = shrinker->attempts < ATTEMPTS_MAX && !interrupt_should_stop(NULL) &&
                       fails_alike(shrinker, &shrinker->draft) && !fails_by_size_alone(shrinker);
    if (holds)
        shrinker->best = shrinker->draft;
    else
        shrinker->draft = shrinker->best;
    shrinker->has_improved |= holds;
    return holds;
}

/* `field` is in the draft. */
static bool try_value(struct shrinker *shrinker, int64_t *field, int64_t value)
{
    if (*field == value) return false;
    *field = value;
    return attempt(shrinker);
}

static void lower(struct shrinker *shrinker, int64_t *field, int64_t least)
{
    for (int64_t stride = *field - least; stride > 0; stride /= 2)
        while (*field - stride >= least && try_value(shrinker, field, *field - stride)) {
        }
}

/* The least power of ten that will do; failing that, the fewest digits. */
static void round_off(struct shrinker *shrinker, int64_t *ns)
{
    if (*ns == NEVER || *ns == 0) return;
    int64_t unit = 1;
    for (; unit <= *ns / 10; unit *= 10)
        if (unit >= 100 * MICROSECOND && try_value(shrinker, ns, unit)) return;
    if (unit >= 100 * MICROSECOND) try_value(shrinker, ns, unit);
    const int64_t longest_ns = shrinker->explorer->dimensions.scenario->explore_longest_ns;
    for (; *ns % unit != 0; unit /= 10) {
        const int64_t below_ns = *ns / unit * unit;
        if (try_value(shrinker, ns, below_ns) ||
            (below_ns + unit <= longest_ns && try_value(shrinker, ns, below_ns + unit)))
            return;
    }
}

/* ---- Fewer faults ---- */

static void drop_faults(struct shrinker *shrinker, size_t run_length)
{
    struct trial *draft = &shrinker->draft;
    for (size_t first = 0; first + run_length <= draft->fault_count;) {
        draft->fault_count -= run_length;
        memmove(&draft->faults[first], &draft->faults[first + run_length],
                (draft->fault_count - first) * sizeof *draft->faults);
        if (!attempt(shrinker)) first++;
    }
}

/* ---- Fewer nodes and steps ---- */

static void keep_within(struct target *target, enum role role, int64_t count)
{
    if (target->role == role) target->index = MIN(target->index, count - 1);
}

static bool try_count(struct shrinker *shrinker, enum role role, int64_t before, int64_t count)
{
    struct trial *draft = &shrinker->draft;
    draft->removed[role] += before - count;
    for (size_t i = 0; i < draft->fault_count; i++) {
        keep_within(&draft->faults[i].node, role, count);
        keep_within(&draft->faults[i].peer, role, count);
    }
    return attempt(shrinker);
}

static void remove_nodes(struct shrinker *shrinker, enum role role)
{
    const struct cluster *cluster = &shrinker->explorer->dimensions.scenario->job.cluster;
    const int64_t before = cluster_count(cluster, role) - shrinker->draft.removed[role];
    /* With one trainer paddle_table still opens early, but shows none of the harm. */
    const struct job *job = &shrinker->explorer->dimensions.scenario->job;
    const bool needs_two = role == ROLE_TRAINER && job->barrier.type == &paddle_table_barrier;
    for (int64_t count = needs_two ? 2 : role != ROLE_HETER; count < before; count += 1 + count / 3)
        if (try_count(shrinker, role, before, count)) return;
}

static bool try_earlier(struct shrinker *shrinker, int64_t steps)
{
    const struct dimensions *dimensions = &shrinker->explorer->dimensions;
    struct trial *draft = &shrinker->draft;
    draft->steps = (draft->steps > 0 ? draft->steps : dimensions->steps) - steps;
    for (size_t i = 0; i < draft->fault_count; i++) {
        struct drawn_fault *fault = &draft->faults[i];
        const int64_t own_steps = fault->node.role == ROLE_SERVER
                                      ? steps * dimensions->updates / dimensions->steps
                                      : steps;
        if (fault->step > 0) fault->step = MAX(1, fault->step - own_steps);
        fault->at_ns -= MIN(steps, fault->at_ns / dimensions->step_ns) * dimensions->step_ns;
    }
    return attempt(shrinker);
}

/* Cuts steps off the end, and then off the start, which moves the faults with them. */
static void remove_steps(struct shrinker *shrinker)
{
    struct trial *draft = &shrinker->draft;
    int64_t steps = draft->steps > 0 ? draft->steps : shrinker->explorer->dimensions.steps;
    for (int64_t stride = steps - 1; stride > 0; stride /= 2)
        while (stride < steps && try_value(shrinker, &draft->steps, steps - stride))
            steps -= stride;
    for (int64_t stride = steps - 1; stride > 0; stride /= 2)
        while (stride < steps && try_earlier(shrinker, stride)) steps -= stride;
}

/* ---- Plainer faults ---- */

static void narrow(struct shrinker *shrinker, struct target *target)
{
    const struct cluster *cluster = &shrinker->explorer->dimensions.scenario->job.cluster;
    const int64_t count =
        cluster_count(cluster, target->role) - shrinker->draft.removed[target->role];
    try_value(shrinker, &target->rack, 0);
    for (int64_t index = 0; target->index == EVERY_NODE && index < MIN(count, 4); index++)
        try_value(shrinker, &target->index, index);
    lower(shrinker, &target->index, 0);
}

static void simplify_messages(struct shrinker *shrinker, struct drawn_fault *fault)
{
    try_value(shrinker, &fault->has_peer, false);
    if (fault->has_peer) narrow(shrinker, &fault->peer);
    try_value(shrinker, &fault->percent, 0);
    try_value(shrinker, &fault->by_varies, false);
    round_off(shrinker, &fault->by_ns);
    if (fault->kind == FAULT_PARTITION) return;
    for (enum direction way = 0; way < DIRECTION_BOTH && fault->direction == DIRECTION_BOTH;
         way++) {
        fault->direction = way;
        attempt(shrinker);
    }
    const struct scenario *scenario = shrinker->explorer->dimensions.scenario;
    const int64_t types = scenario->workload == WORKLOAD_PS
                              ? message_type_of(MESSAGE_CHUNK, false)
                              : message_type_of(scenario->protocol->kinds - 1, false);
    for (int64_t type = 0; type < types && fault->message == ALL_MESSAGES; type++)
        try_value(shrinker, &fault->message, type);
    for (int64_t count = 1; count <= 4 && fault->count == 0; count++)
        try_value(shrinker, &fault->count, count);
    lower(shrinker, &fault->count, 1);
    /* Its count ends it, so it heals all the same. */
    if (fault->count > 0 && shrinker->explorer->dimensions.scenario->explore_longest_ns == NEVER)
        try_value(shrinker, &fault->lasts_ns, NEVER);
}

static void simplify_fault(struct shrinker *shrinker, struct drawn_fault *fault)
{
    try_value(shrinker, &fault->pick, 0);
    narrow(shrinker, &fault->node);
    if (fault->every_ns > 0) {
        fault->every_ns = fault->count = 0;
        if (!attempt(shrinker)) lower(shrinker, &fault->count, 2);
    }
    try_value(shrinker, &fault->ordinal, 0);
    try_value(shrinker, &fault->point, 0);
    if (fault->ordinal == 0) lower(shrinker, &fault->step, 0);
    if (FAULT_TRAITS[fault->kind].acts_on_messages) simplify_messages(shrinker, fault);
    lower(shrinker, &fault->factor, 2);
    try_value(shrinker, &fault->at_ns, 0);
    round_off(shrinker, &fault->at_ns);
    round_off(shrinker, &fault->lasts_ns);
    round_off(shrinker, &fault->every_ns);
}

static void simplify_timing(struct shrinker *shrinker)
{
    const struct dimensions *dimensions = &shrinker->explorer->dimensions;
    struct trial *draft = &shrinker->draft;
    for (size_t i = 0; i < TIMINGS; i++) try_value(shrinker, &draft->mean_ns[i], 0);
    try_value(shrinker, &draft->seed, (int64_t)dimensions->scenario->seed);
    for (int64_t seed = 1; seed <= OTHER_SEEDS && draft->seed > OTHER_SEEDS &&
                           (uint64_t)draft->seed != dimensions->scenario->seed;
         seed++)
        try_value(shrinker, &draft->seed, seed);
    for (size_t i = 0; i < draft->fault_count; i++)
        if (i == 0 || draft->faults[i - 1].number < dimensions->first_number + (int64_t)i)
            try_value(shrinker, &draft->faults[i].number, dimensions->first_number + (int64_t)i);
}

struct shrunk shrink(const struct explorer *explorer, uint64_t run, const struct trial *drawn,
                     const struct failure *failure)
{
    struct shrinker shrinker = {explorer, failure, *drawn, *drawn, 0, true};
    while (shrinker.has_improved) {
        shrinker.has_improved = false;
        for (size_t length = shrinker.draft.fault_count; length > 0; length--)
            drop_faults(&shrinker, length);
        simplify_timing(&shrinker);
        /* A script has its own length, and may depend on the size of its world. */
        if (explorer->dimensions.scenario->workload == WORKLOAD_PS) {
            remove_steps(&shrinker);
            for (enum role role = ROLE_COUNT; role-- > 0;) remove_nodes(&shrinker, role);
        }
        for (size_t i = 0; i < shrinker.draft.fault_count; i++)
            simplify_fault(&shrinker, &shrinker.draft.faults[i]);
    }
    return (struct shrunk){run, *failure, drawn->fault_count, shrinker.best, shrinker.attempts};
}
