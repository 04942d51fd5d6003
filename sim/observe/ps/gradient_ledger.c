#include "sim/observe/ps/gradient_ledger.h"
#include "src/base/fatal.h"

struct older_gradients {
    VECTOR(struct unsettled_gradient) list; /* Ascending. */
};

struct saved_account {
    uint32_t applied;
    struct effort kept;
};

struct gradient_ledger gradient_ledger_make(const struct job *job,
                                            const struct description *description,
                                            struct violations *violations)
{
    return (struct gradient_ledger){.job = job,
                                    .description = description,
                                    .violations = violations,
                                    .accounts =
                                        NEW_ARRAY(struct gradient_account, job->cluster.trainers)};
}

void gradient_ledger_free(struct gradient_ledger *ledger)
{
    for (uint32_t t = 0; t < ledger->job->cluster.trainers; t++) {
        if (ledger->accounts[t].older) free(ledger->accounts[t].older->list.items);
        free(ledger->accounts[t].older);
    }
    free(ledger->accounts);
    free(ledger->checkpoints[0].saved);
    free(ledger->checkpoints[1].saved);
}

static struct gradient_account *account_of(const struct gradient_ledger *ledger, uint32_t node)
{
    ASSERT(node - ledger->job->cluster.servers < ledger->job->cluster.trainers);
    return &ledger->accounts[node - ledger->job->cluster.servers];
}

static int64_t unsettled(const struct gradient_account *account)
{
    return (int64_t)account->computed - account->applied - account->discarded -
           account->rolled_back;
}

static void excuse_unsettled(struct gradient_account *account)
{
    account->may_lose = (uint32_t)MAX(0, unsettled(account));
}

static void apply(struct gradient_ledger *ledger, const struct observation *applied)
{
    const struct job *job = ledger->job;
    struct gradient_account *account = account_of(ledger, applied->peer);
    const char *invariant = NULL;
    const char *what = NULL;
    if (applied->serial > account->newest)
        invariant = "gradient_unaccounted", what = "was applied but never computed";
    else if (applied->serial - applied->count < account->newest_applied)
        invariant = "gradient_applied_twice", what = "was applied twice";
    else if (job_has_barrier(job) &&
             (applied->step != ledger->version + 1 || applied->staleness != 0))
        invariant = "gradient_in_wrong_step",
        what = "was applied to other parameters than it was computed on";
    if (invariant)
        violations_add(ledger->violations, invariant, applied->time_ns,
                       "%s's gradient of step %u %s", node_label(&job->cluster, applied->peer).text,
                       applied->step, what);
    account->newest_applied = applied->serial;
    account->applied += applied->count;
}

/* True if the gradient is done with: it is one of those received, or older than an applied one. */
static bool settle(struct gradient_account *account, const struct unsettled_gradient *gradient,
                   const struct observation *receipt)
{
    const bool is_applied = receipt->kind == OBS_APPLIED;
    if (gradient->serial > receipt->serial) return false;
    if (gradient->serial + receipt->count <= receipt->serial) return is_applied;
    account->kept.compute_ns += is_applied ? gradient->compute_ns : 0;
    account->kept.rows += is_applied ? gradient->rows : 0;
    return true;
}

static void settle_all(struct gradient_account *account, const struct observation *receipt)
{
    if (account->latest.serial > 0 && settle(account, &account->latest, receipt))
        account->latest.serial = 0;
    if (!account->older) return;
    struct unsettled_gradient *older = account->older->list.items;
    size_t left = 0;
    for (size_t i = 0; i < account->older->list.count; i++)
        if (!settle(account, &older[i], receipt)) older[left++] = older[i];
    account->older->list.count = left;
}

static void add_unsettled(struct gradient_account *account, const struct observation *computed)
{
    if (account->latest.serial > 0) {
        if (!account->older) account->older = NEW(struct older_gradients);
        VECTOR_PUSH(account->older->list, account->latest);
    }
    account->latest =
        (struct unsettled_gradient){computed->serial, computed->count, computed->duration_ns};
}

static void receive(struct gradient_ledger *ledger, const struct observation *observation)
{
    struct gradient_account *account = account_of(ledger, observation->peer);
    account->newest_received = MAX(account->newest_received, observation->serial);
    if (observation->kind == OBS_APPLIED) apply(ledger, observation);
    if (observation->kind == OBS_DISCARDED) account->discarded += observation->count;
    /* A standby that has just taken over may still be repeating its primary's last update. */
    const bool is_repeated =
        ledger->job->replicas > 0 && observation->serial == account->newest_applied;
    if (observation->kind != OBS_HOLDING)
        settle_all(account, observation);
    else if (!is_repeated)
        account->held += observation->count;
}

static void save(struct gradient_ledger *ledger, uint32_t number)
{
    const uint32_t trainers = ledger->job->cluster.trainers;
    struct saved_account *saved =
        memory_resize(ledger->checkpoints[1].saved, trainers, sizeof *saved);
    for (uint32_t t = 0; t < trainers; t++)
        saved[t] = (struct saved_account){ledger->accounts[t].applied, ledger->accounts[t].kept};
    ledger->checkpoints[1] = ledger->checkpoints[0];
    ledger->checkpoints[0].number = number;
    ledger->checkpoints[0].saved = saved;
}

static void roll_back(struct gradient_ledger *ledger, const struct observation *loaded)
{
    for (int i = 0; i < 2 && ledger->checkpoints[0].number > loaded->step; i++) {
        struct saved_account *spare = ledger->checkpoints[0].saved;
        ledger->checkpoints[0] = ledger->checkpoints[1];
        ledger->checkpoints[1].number = 0;
        ledger->checkpoints[1].saved = spare;
    }
    ledger->version = loaded->version;
    /* A server that froze while saving, and then crashed, has a checkpoint that was never seen. */
    if (ledger->checkpoints[0].number != loaded->step) return;
    for (uint32_t t = 0; t < ledger->job->cluster.trainers; t++) {
        struct gradient_account *account = &ledger->accounts[t];
        const struct saved_account saved =
            loaded->step > 0 ? ledger->checkpoints[0].saved[t] : (struct saved_account){0};
        ASSERT(saved.applied <= account->applied);
        account->rolled_back += account->applied - saved.applied;
        account->applied = saved.applied;
        account->kept = saved.kept;
    }
}

OUT_OF_LINE static void observe_coordinator(struct gradient_ledger *ledger,
                                            const struct observation *observation)
{
    if (observation->kind == OBS_UPDATED) ledger->version = observation->step;
    if (observation->kind == OBS_SAVED) save(ledger, observation->step);
    if (observation->kind == OBS_LOADED) roll_back(ledger, observation);
    const uint64_t losses = OBS_BIT(OBS_CRASHED) | OBS_BIT(OBS_RECOVERING) | OBS_BIT(OBS_TOOK_OVER);
    if (!observation_is(observation, losses)) return;
    for (uint32_t t = 0; t < ledger->job->cluster.trainers; t++) {
        ledger->accounts[t].held = 0;
        excuse_unsettled(&ledger->accounts[t]);
    }
}

static void observe_trainer(struct gradient_ledger *ledger, const struct observation *observation)
{
    struct gradient_account *account = account_of(ledger, observation->node);
    switch (observation->kind) {
    case OBS_COMPUTED:
        ASSERT(observation->serial > account->newest);
        account->newest = observation->serial;
        add_unsettled(account, observation);
        account->computed++;
        account->since_reset++;
        break;
    case OBS_CANCELLED: account->cancelled++; break;
    case OBS_FAULT_BEGAN:
        account->is_leaving |=
            description_fault(ledger->description, observation->fault)->kind == FAULT_LEAVE;
        break;
    case OBS_UPDATED: break;
    default:
        if (observation->kind != OBS_FINISHED || account->is_leaving) excuse_unsettled(account);
        account->since_reset = 0;
    }
}

void gradient_ledger_observe(struct gradient_ledger *ledger, const struct observation *observation)
{
    const uint64_t receipts = OBS_BIT(OBS_APPLIED) | OBS_BIT(OBS_DISCARDED) | OBS_BIT(OBS_HOLDING);
    if (OBS_BIT(observation->kind) & receipts)
        receive(ledger, observation);
    else if (cluster_role(&ledger->job->cluster, observation->node) == ROLE_TRAINER)
        observe_trainer(ledger, observation);
    else if (observation->node == COORDINATOR)
        observe_coordinator(ledger, observation);
}

static uint32_t pending(const struct gradient_account *account)
{
    const uint32_t unreceived = account->newest - MIN(account->newest, account->newest_received);
    return account->held + MIN(unreceived, account->since_reset);
}

static int64_t unexplained(const struct gradient_account *account)
{
    return unsettled(account) - pending(account);
}

void gradient_ledger_balance(const struct gradient_ledger *ledger, int64_t end_ns)
{
    const struct cluster *cluster = &ledger->job->cluster;
    for (uint32_t t = 0; t < cluster->trainers; t++) {
        const int64_t gap = unexplained(&ledger->accounts[t]);
        if (gap < 0 || gap > ledger->accounts[t].may_lose)
            violations_add(ledger->violations, "gradient_unaccounted", end_ns,
                           "%s computed %u gradients, but %lld are accounted for",
                           node_label(cluster, cluster->servers + t).text,
                           ledger->accounts[t].computed,
                           (long long)(ledger->accounts[t].computed - gap));
    }
}

void gradient_ledger_count(const struct gradient_ledger *ledger, uint32_t trainer,
                           struct gradient_counts *counts)
{
    const struct gradient_account *account = &ledger->accounts[trainer];
    counts->computed += account->computed;
    counts->applied += account->applied;
    counts->discarded += account->discarded;
    counts->rolled_back += account->rolled_back;
    counts->cancelled += account->cancelled;
    counts->pending += pending(account);
    counts->lost += MAX(0, unexplained(account));
}
