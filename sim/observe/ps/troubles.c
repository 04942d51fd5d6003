#include "sim/observe/ps/troubles.h"

#include "src/base/fatal.h"

struct expiry {
    int64_t time_ns;
    uint32_t node;
};

const struct trouble *cost_ledger_trouble(const struct cost_ledger *ledger, uint32_t node)
{
    const int64_t number = id_map_get(&ledger->trouble_numbers, node);
    return number ? &ledger->troubles.items[number - 1] : NULL;
}

static struct trouble *trouble_of(struct cost_ledger *ledger, uint32_t node)
{
    int64_t *number = id_map_at(&ledger->trouble_numbers, node);
    if (*number == 0) {
        VECTOR_PUSH(ledger->troubles, (struct trouble){.node = node});
        *number = (int64_t)ledger->troubles.count;
    }
    return &ledger->troubles.items[*number - 1];
}

static void note_loss(struct cost_ledger *ledger, struct trouble *trouble,
                      const struct finding *finding, int64_t ns)
{
    struct fault_cost *cost = &ledger->faults[finding->fault - 1];
    const uint32_t step = ledger->activities->nodes[trouble->node].step;
    if (ns <= 0) return;
    trouble->lost_ns += ns;
    if (ns > trouble->main_ns) trouble->main_ns = ns, trouble->main_fault = finding->fault;
    if (step == trouble->recent_step && finding->fault == trouble->recent_fault) {
        trouble->recent_ns += ns;
    } else if (ns > trouble->recent_ns || step != trouble->recent_step) {
        trouble->recent_ns = ns;
        trouble->recent_fault = finding->fault;
        trouble->recent_step = step;
    }
    trouble->listed_ns = ns + (trouble->listed_with == finding->fault ? trouble->listed_ns : 0);
    cost->held_ns += (double)ns;
    if (trouble->listed_ns > cost->worst_node_ns) {
        if (ns > cost->worst_ns || finding->node != cost->worst.node)
            cost->worst_ns = ns, cost->worst = *finding;
        cost->worst_node_ns = trouble->listed_ns;
    }
    const uint32_t culprit =
        finding->message_fault.fault > 0 ? finding->message_fault.culprit : finding->node;
    if (trouble->listed_with != finding->fault) VECTOR_PUSH(cost->nodes, culprit);
    trouble->listed_with = finding->fault;
}

/* A fault that still holds up a node that is so occupied, or 0. */
static uint16_t any_fault_among(const struct cost_ledger *ledger, enum occupation occupation)
{
    for (size_t i = 0; i < ledger->troubles.count && ledger->counts[occupation] > 0; i++) {
        const struct trouble *trouble = &ledger->troubles.items[i];
        if (trouble->fault > 0 && ledger->occupations[trouble->node] == occupation)
            return trouble->fault;
    }
    return 0;
}

static void end_trouble(struct cost_ledger *ledger, struct trouble *trouble)
{
    const enum occupation occupation = ledger->occupations[trouble->node];
    const int64_t ns = ledger->now_ns - trouble->since_ns;
    struct fault_cost *cost = &ledger->faults[trouble->fault - 1];
    if (occupation == OCCUPATION_TROUBLED || occupation == OCCUPATION_DROPPED_OUT)
        ledger->spent_ns[fault_account(trouble->fault)] += (double)ns;
    if (occupation == OCCUPATION_DROPPED_OUT) cost->dropped_out_ns += (double)ns;
    note_loss(ledger, trouble, &trouble->finding, ns);
    ASSERT(cost->holding > 0);
    cost->holding--;
    trouble->fault = 0;
}

/* Those who wait for a slowed trainer would have waited for it anyway, but for what was added. */
static double waits_added_ns(struct cost_ledger *ledger, double added_ns)
{
    if (--ledger->slowed > 0) {
        ledger->slowed_round.added_ns += added_ns;
        return 0;
    }
    const double most_ns =
        added_ns * (ledger->counts[OCCUPATION_AWAITING] + ledger->counts[OCCUPATION_REQUESTING]) -
        ledger->slowed_round.added_ns;
    const double ns = MAX(0, MIN(ledger->slowed_round.waits_ns, most_ns));
    ledger->slowed_round.waits_ns = ledger->slowed_round.added_ns = 0;
    return ns;
}

/* What a slow fault adds to a piece of work is known once the work has ended. */
static void end_slowing(struct cost_ledger *ledger, struct trouble *trouble)
{
    const struct fault *fault =
        description_fault(ledger->activities->description, trouble->slowed_by);
    const double added_ns =
        (double)(ledger->now_ns - trouble->slowed_since_ns) * (1 - 1 / MAX(1, fault->factor));
    const bool is_trainer = ledger->occupations[trouble->node] == OCCUPATION_COMPUTING;
    const uint32_t waiters = ledger->counts[OCCUPATION_REQUESTING] +
                             ledger->counts[OCCUPATION_AT_HETER] +
                             ledger->counts[OCCUPATION_AWAITING];
    ledger->faults[trouble->slowed_by - 1].slowing_ns +=
        is_trainer ? added_ns + waits_added_ns(ledger, added_ns) : added_ns * waiters;
    note_loss(ledger, trouble, &trouble->finding, time_from_double(added_ns));
    trouble->slowed_ns += time_from_double(added_ns);
    trouble->slowed_by = 0;
}

static struct finding describe(const struct cost_ledger *ledger, uint32_t node,
                               enum node_state state)
{
    const struct activity *activity = &ledger->activities->nodes[node];
    return (struct finding){.node = node,
                            .state = state,
                            .since_ns = ledger->now_ns,
                            .until_ns = activity->until_ns,
                            .step = activity->step,
                            .waits_for = NO_NODE,
                            .fault = activity->fault,
                            .work = activity->work,
                            .busy_link = NO_NODE};
}

/* Whether the node cannot go on until the message that was hit has come. */
static bool awaits_hit(const struct cost_ledger *ledger, const struct trouble *trouble)
{
    const struct activity *activity = &ledger->activities->nodes[trouble->node];
    if (trouble->hit.fault == 0 || trouble->hit.until_ns <= ledger->now_ns) return false;
    if (role_of(ledger, trouble->node) == ROLE_SERVER) return activity->doing == DOING_NOTHING;
    return activity->doing == DOING_BLOCKED || activity->doing == DOING_GAVE_UP ||
           (activity->doing == DOING_REQUEST &&
            activity->request == message_type_kind(trouble->hit.type));
}

/* Its fault is 0 if nothing holds the node up. */
static struct finding find_trouble(const struct cost_ledger *ledger, const struct trouble *trouble)
{
    const struct activity *activity = &ledger->activities->nodes[trouble->node];
    if (activity->doing == DOING_CRASHED || activity->doing == DOING_PAUSED)
        return describe(ledger, trouble->node,
                        activity->doing == DOING_CRASHED ? STATE_CRASHED : STATE_PAUSED);
    if (trouble->fault > 0 && succession_misses(ledger->activities->succession, trouble->node))
        return trouble->finding;
    if (awaits_hit(ledger, trouble)) {
        struct finding finding = describe(
            ledger, trouble->node, trouble->hit.until_ns == NEVER ? STATE_CUT_OFF : STATE_WAITING);
        finding.fault = trouble->hit.fault;
        finding.until_ns = trouble->hit.until_ns;
        finding.message_fault = trouble->hit;
        return finding;
    }
    /* A request that died with its receiver is lost for as long as it is waited for. */
    const bool is_same_wait =
        activity_is_waiting(activity) && activity->since_ns <= trouble->since_ns;
    const bool has_lost_request = is_same_wait && trouble->finding.state == STATE_CRASHED &&
                                  trouble->finding.node != trouble->node;
    if (trouble->fault > 0 && (has_lost_request || activity->doing == DOING_GAVE_UP))
        return trouble->finding;
    const struct trouble *heter =
        activity->doing == DOING_REQUEST && activity->request == MESSAGE_HETER
            ? cost_ledger_trouble(ledger, activity->peer)
            : NULL;
    return heter && heter->fault > 0 ? heter->finding : (struct finding){0};
}

static enum occupation occupation_in_trouble(const struct cost_ledger *ledger,
                                             const struct trouble *trouble)
{
    const struct activity *activity = &ledger->activities->nodes[trouble->node];
    const enum role role = role_of(ledger, trouble->node);
    if (role != ROLE_TRAINER)
        return succession_needs(ledger->activities->succession, trouble->node)
                   ? OCCUPATION_SERVER_TROUBLED
                   : OCCUPATION_NONE;
    if (activity->has_finished) return OCCUPATION_FINISHED;
    const bool is_gone = activity_is_gone(activity);
    /* Only at a barrier or in a ring does a trainer skip the steps that it has missed. */
    const bool is_done_without =
        job_waits_for_trainers(ledger->job)
            ? trouble->is_evicted && (is_gone || !job_has_bound(ledger->job))
            : is_gone;
    return is_done_without ? OCCUPATION_DROPPED_OUT : OCCUPATION_TROUBLED;
}

void troubles_reconsider(struct cost_ledger *ledger, uint32_t node)
{
    const struct activity *activity = &ledger->activities->nodes[node];
    struct trouble *trouble = trouble_of(ledger, node);
    const struct finding finding = find_trouble(ledger, trouble);
    if (trouble->slowed_by) end_slowing(ledger, trouble);
    /* The wait for the message is over. */
    if (trouble->fault > 0 && trouble->fault == trouble->hit.fault && finding.fault == 0)
        trouble->hit.fault = 0;
    const bool goes_on = finding.fault > 0 && finding.fault == trouble->fault &&
                         finding.state == trouble->finding.state;
    const enum occupation occupation =
        finding.fault > 0 ? occupation_in_trouble(ledger, trouble) : usual_occupation(ledger, node);
    if (goes_on && occupation == ledger->occupations[node]) return;
    if (trouble->fault > 0) end_trouble(ledger, trouble);
    occupy(ledger, node, occupation);

    if (finding.fault > 0) {
        if (!goes_on) trouble->finding = finding;
        trouble->fault = finding.fault;
        trouble->since_ns = ledger->now_ns;
        ledger->faults[finding.fault - 1].holding++;
    } else if (activity->doing == DOING_WORK && activity->fault > 0) {
        trouble->finding = describe(ledger, node, STATE_COMPUTING);
        trouble->slowed_by = activity->fault;
        trouble->slowed_since_ns = ledger->now_ns;
        ledger->slowed += occupation == OCCUPATION_COMPUTING;
    }
    /* Of several at once, the first takes the blame for as long as it lasts. */
    if (occupation == OCCUPATION_TROUBLED && ledger->counts[occupation] == 1)
        ledger->trainer_fault = finding.fault;
    if (occupation == OCCUPATION_SERVER_TROUBLED && ledger->counts[occupation] == 1)
        ledger->server_fault = finding.fault;
    if (!ledger->trainer_fault || ledger->faults[ledger->trainer_fault - 1].holding == 0)
        ledger->trainer_fault = any_fault_among(ledger, OCCUPATION_TROUBLED);
    if (!ledger->server_fault || ledger->faults[ledger->server_fault - 1].holding == 0)
        ledger->server_fault = any_fault_among(ledger, OCCUPATION_SERVER_TROUBLED);
}

static void push_expiry(struct cost_ledger *ledger, struct expiry expiry)
{
    VECTOR_PUSH(ledger->expiries, expiry);
    struct expiry *heap = ledger->expiries.items;
    size_t at = ledger->expiries.count - 1;
    for (; at > 0 && expiry.time_ns < heap[(at - 1) / 2].time_ns; at = (at - 1) / 2)
        heap[at] = heap[(at - 1) / 2];
    heap[at] = expiry;
}

static struct expiry pop_expiry(struct cost_ledger *ledger)
{
    struct expiry *heap = ledger->expiries.items;
    const struct expiry first = heap[0];
    const size_t count = --ledger->expiries.count;
    size_t at = 0;
    for (size_t child = 1; child < count; at = child, child = 2 * at + 1) {
        child += child + 1 < count && heap[child + 1].time_ns < heap[child].time_ns;
        if (heap[child].time_ns >= heap[count].time_ns) break;
        heap[at] = heap[child];
    }
    heap[at] = heap[count];
    return first;
}

/* A request holds up its sender; but a chunk, or a command to a server, its receiver. */
static void note_hit(struct cost_ledger *ledger, const struct observation *observation)
{
    struct message_fault hit = message_fault_of(cluster_of(ledger), observation);
    /* Its time in a link's queue is not the fault's doing. */
    const int64_t added_ns = message_fault_added_ns(&hit, ledger->activities->description);
    hit.until_ns =
        MIN(hit.until_ns, time_add(hit.time_ns, time_add(added_ns, ledger->settling_ns)));
    const unsigned kind = message_type_kind(hit.type);
    const bool is_reply = message_type_is_reply(hit.type);
    const bool is_one_way = kind == MESSAGE_CHUNK || kind == MESSAGE_COMMAND;
    const uint32_t node = is_reply || is_one_way ? hit.to : hit.from;
    const bool is_for_server = role_of(ledger, node) == ROLE_SERVER;
    const struct succession *succession = ledger->activities->succession;
    const bool holds_up_records = kind == MESSAGE_REPLICATE &&
                                  succession_needs(succession, hit.from) &&
                                  succession_needs(succession, hit.to);
    if ((is_one_way && is_reply) || PS_PROTOCOL.messages[kind].is_out_of_band ||
        kind == MESSAGE_COMPLETE || is_for_server != (kind == MESSAGE_COMMAND || holds_up_records))
        return;
    /* Without a barrier, the others are commanded only to save, which holds up no trainer. */
    if (kind == MESSAGE_COMMAND && !job_has_barrier(ledger->job) && !ledger->rollback_fault) return;
    trouble_of(ledger, node)->hit = hit;
    if (hit.until_ns != NEVER) push_expiry(ledger, (struct expiry){hit.until_ns, node});
    troubles_reconsider(ledger, node);
}

static void reconsider_clients(struct cost_ledger *ledger, uint32_t heter)
{
    const struct cluster *cluster = cluster_of(ledger);
    for (uint32_t t = cluster_index(cluster, heter); t < cluster->trainers; t += cluster->heters)
        troubles_reconsider(ledger, cluster->servers + t);
}

static void reconsider_copies(struct cost_ledger *ledger, uint32_t shard)
{
    for (uint32_t c = 0; c < cluster_copies(cluster_of(ledger)); c++)
        troubles_reconsider(ledger, cluster_copy(cluster_of(ledger), shard, c));
}

/* The last crash of any copy of the node's shard, which left none that had it. */
static uint16_t fault_that_blanked(const struct cost_ledger *ledger, uint32_t node)
{
    const struct cluster *cluster = cluster_of(ledger);
    const struct history *last = activities_history(ledger->activities, node);
    for (uint32_t c = 0; c < cluster_copies(cluster); c++) {
        const struct history *past = activities_history(
            ledger->activities, cluster_copy(cluster, cluster_shard(cluster, node), c));
        if (past->crashed_ns > last->crashed_ns) last = past;
    }
    return last->crashed_by;
}

/* A primary that acts on a record has the answers that it lacked. */
static void note_commit(struct cost_ledger *ledger, uint32_t node)
{
    const struct trouble *trouble = cost_ledger_trouble(ledger, node);
    if (!trouble || trouble->hit.fault == 0) return;
    trouble_of(ledger, node)->hit.fault = 0;
    troubles_reconsider(ledger, node);
}

void troubles_observe(struct cost_ledger *ledger, const struct observation *observation)
{
    const uint32_t node = observation->node;
    const enum role role = role_of(ledger, node);
    switch (observation->kind) {
    case OBS_DROPPED:
    case OBS_DELAYED: note_hit(ledger, observation); break;
    case OBS_EVICTED:
    case OBS_JOINED:
        if (observation->kind == OBS_JOINED && !cost_ledger_trouble(ledger, observation->peer))
            break;
        trouble_of(ledger, observation->peer)->is_evicted = observation->kind == OBS_EVICTED;
        trouble_of(ledger, observation->peer)->was_evicted |= observation->kind == OBS_EVICTED;
        troubles_reconsider(ledger, observation->peer);
        break;

    case OBS_COMMITTED: note_commit(ledger, node); break;
    case OBS_IN_SYNC: reconsider_copies(ledger, observation->peer); break;
    case OBS_TOOK_OVER:
        if (observation->is_blank && !ledger->rollback_fault)
            ledger->rollback_fault = fault_that_blanked(ledger, node);
        reconsider_copies(ledger, cluster_shard(cluster_of(ledger), node));
        break;

    default:
        if (observation->kind == OBS_CRASHED && role == ROLE_SERVER &&
            observation->incarnation > 0 && !ledger->rollback_fault && ledger->job->replicas == 0)
            ledger->rollback_fault = observation->fault;
        troubles_reconsider(ledger, node);
        if (role == ROLE_HETER) reconsider_clients(ledger, node);
    }
}

int64_t troubles_next_expiry_ns(const struct cost_ledger *ledger)
{
    return ledger->expiries.count > 0 ? ledger->expiries.items[0].time_ns : NEVER;
}

void troubles_expire_next(struct cost_ledger *ledger)
{
    const uint32_t node = pop_expiry(ledger).node;
    if (trouble_of(ledger, node)->fault > 0) troubles_reconsider(ledger, node);
}

void troubles_close(struct cost_ledger *ledger)
{
    for (size_t i = 0; i < ledger->troubles.count; i++) {
        struct trouble *trouble = &ledger->troubles.items[i];
        if (ledger->occupations[trouble->node] == OCCUPATION_TROUBLED)
            ledger->last_at_work = trouble->node;
        if (trouble->slowed_by) end_slowing(ledger, trouble);
        if (trouble->fault > 0) end_trouble(ledger, trouble);
    }
}
