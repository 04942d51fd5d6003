#include "sim/observe/activity.h"

#include "src/base/duration.h"

struct activities activities_make(const struct description *description, struct listener *listeners)
{
    const uint32_t nodes = cluster_size(&description->cluster);
    while (listeners && !listeners->span) listeners = listeners->next;
    struct activities activities = {.description = description,
                                    .listeners = listeners,
                                    .nodes = NEW_ARRAY(struct activity, nodes),
                                    .first_strikes =
                                        NEW_ARRAY(struct strike, description->fault_count)};
    for (uint32_t node = 0; node < nodes; node++)
        activities.nodes[node].time_category = CATEGORY_ABSENT;
    return activities;
}

void activities_free(struct activities *activities)
{
    free(activities->nodes);
    free(activities->first_strikes);
    free(activities->history.items);
    id_map_free(&activities->rarity_numbers);
    message_faults_free(&activities->message_faults);
}

const struct history *activities_history(const struct activities *activities, uint32_t node)
{
    static const struct history none = {0};
    const int64_t number = id_map_get(&activities->rarity_numbers, node);
    return number ? &activities->history.items[number - 1] : &none;
}

int64_t activities_waiting_since(const struct activities *activities, uint32_t node)
{
    const struct history *past = activities_history(activities, node);
    const struct activity *activity = &activities->nodes[node];
    const bool is_same_wait = past->resumed_ns == activity->since_ns &&
                              past->before_pause.doing == activity->doing &&
                              past->before_pause.request == activity->request;
    return is_same_wait ? past->before_pause.since_ns : activity->since_ns;
}

static struct history *history_of(struct activities *activities, uint32_t node)
{
    int64_t *number = id_map_at(&activities->rarity_numbers, node);
    if (*number == 0) {
        VECTOR_PUSH(activities->history, (struct history){0});
        *number = (int64_t)activities->history.count;
    }
    return &activities->history.items[*number - 1];
}

static inline enum time_category time_category_of(const struct protocol *protocol, enum doing doing,
                                                  uint8_t request)
{
    static const uint8_t categories[] = {
        [DOING_NOT_STARTED] = CATEGORY_ABSENT,   [DOING_NOTHING] = CATEGORY_WAITING,
        [DOING_WORK] = CATEGORY_COMPUTING,       [DOING_REQUEST] = CATEGORY_WAITING,
        [DOING_HELD_REQUEST] = CATEGORY_WAITING, [DOING_BLOCKED] = CATEGORY_WAITING,
        [DOING_PAUSED] = CATEGORY_DOWN,          [DOING_CRASHED] = CATEGORY_DOWN,
        [DOING_FINISHED] = CATEGORY_ABSENT,      [DOING_GAVE_UP] = CATEGORY_ABSENT};
    ASSERT_ROWS(categories, DOINGS);
    return doing == DOING_REQUEST && protocol->messages[request].carries_values
               ? CATEGORY_TRANSFERRING
               : categories[doing];
}

/* Books the node's time up to now. */
static inline void account(struct activities *activities, uint32_t node, int64_t now_ns)
{
    struct activity *activity = &activities->nodes[node];
    const struct span span = {node, activity->step, activity->time_category, activity->since_ns,
                              now_ns};
    activity->since_ns = now_ns;
    if (span.time_category == CATEGORY_ABSENT || activities->is_closed) return;
    activity->spent_ns[span.time_category] += now_ns - span.from_ns;
    if (now_ns > span.from_ns) TELL_LISTENERS(activities->listeners, span, &span);
}

static inline void begin(struct activities *activities, const struct observation *observation,
                         enum doing doing)
{
    struct activity *activity = &activities->nodes[observation->node];
    account(activities, observation->node, observation->time_ns);
    activity->doing = (uint8_t)doing;
    activity->time_category =
        (uint8_t)time_category_of(activities->description->protocol, doing, observation->request);
    activity->until_ns = observation->until_ns;
    activity->peer = succession_primary(activities->succession, observation->peer);
    activity->fault = observation->fault;
    activity->request = observation->request;
}

/* A wait that only moves on to the next server is still the same wait. */
static void await(struct activities *activities, const struct observation *observation,
                  enum doing doing)
{
    struct activity *activity = &activities->nodes[observation->node];
    const bool is_same = activity->doing == doing && activity->request == observation->request &&
                         (observation->is_continued || activity->peer < observation->peer);
    if (is_same)
        activity->peer = succession_primary(activities->succession, observation->peer);
    else
        begin(activities, observation, doing);
}

static void resume(struct activities *activities, const struct observation *observation)
{
    const struct activity *before = &history_of(activities, observation->node)->before_pause;
    history_of(activities, observation->node)->resumed_ns = observation->time_ns;
    const int64_t paused_ns = observation->time_ns - activities->nodes[observation->node].since_ns;
    begin(activities,
          &(struct observation){.time_ns = observation->time_ns,
                                .until_ns = time_add(before->until_ns, paused_ns),
                                .node = observation->node,
                                .peer = before->peer,
                                .fault = before->fault,
                                .request = before->request},
          before->doing);
}

static void note_overtaken(struct activities *activities, const struct observation *observation)
{
    const int64_t since_ns = activities->nodes[observation->node].since_ns;
    history_of(activities, observation->node)->overtaken_ns = since_ns;
}

static void pause_node(struct activities *activities, const struct observation *observation)
{
    struct activity *activity = &activities->nodes[observation->node];
    note_overtaken(activities, observation);
    if (activity->doing == DOING_PAUSED) {
        activity->until_ns = observation->until_ns;
        activity->fault = observation->fault;
        return;
    }
    const int64_t since_ns = activities_waiting_since(activities, observation->node);
    history_of(activities, observation->node)->before_pause = *activity;
    history_of(activities, observation->node)->before_pause.since_ns = since_ns;
    begin(activities, observation, DOING_PAUSED);
}

static void crash_node(struct activities *activities, const struct observation *observation)
{
    const struct activity *activity = &activities->nodes[observation->node];
    struct history *history = history_of(activities, observation->node);
    history->crashed_by = observation->fault;
    history->crashed_step = activity->step;
    history->crashed_ns = observation->time_ns;
    note_overtaken(activities, observation);
    begin(activities, observation, DOING_CRASHED);
}

static void give_up(struct activities *activities, const struct observation *observation)
{
    struct activity *activity = &activities->nodes[observation->node];
    /* A request in the background is not what the node was last seen to wait for. */
    const bool was_awaited =
        activity->doing == DOING_REQUEST && activity->request == observation->request;
    const int64_t began_ns =
        was_awaited ? activities_waiting_since(activities, observation->node) : 0;
    begin(activities, observation, DOING_GAVE_UP);
    activity->asked_ns = began_ns;
    history_of(activities, observation->node)->was_reset = observation->status == STATUS_RESET;
}

static bool fault_cuts_off(const struct fault *fault)
{
    return (fault->kind == FAULT_DROP || fault->kind == FAULT_PARTITION) &&
           fault->messages == UINT64_MAX && fault->probability == 1 && fault->count == COUNT_WORD &&
           fault->peers.count == 0 && fault->lasts.steps == 0 && !fault->history;
}

static void note_transfer(struct activities *activities, const struct observation *carried)
{
    struct history *history = history_of(activities, carried->link);
    int64_t *free_ns = &history->link_free_ns[carried->is_incoming];
    history->link_busy_ns[carried->is_incoming] += carried->duration_ns;
    *free_ns = time_add(MAX(*free_ns, carried->time_ns), carried->duration_ns);
}

static void note_parked(struct activities *activities, const struct observation *parked)
{
    struct activity *activity = &activities->nodes[parked->peer];
    if (parked->point != AT_SSP_BOUND || activity->doing != DOING_REQUEST) return;
    account(activities, parked->peer, parked->time_ns);
    activity->doing = DOING_HELD_REQUEST;
    activity->time_category = CATEGORY_WAITING;
    activity->peer = parked->node;
}

static void note_strike(struct activities *activities, uint16_t fault, struct strike strike)
{
    struct strike *first = &activities->first_strikes[fault - 1];
    const bool is_first = first->spell.fault == 0 && first->message.fault == 0;
    if (is_first || (first->is_in_vain && !strike.is_in_vain)) *first = strike;
}

static struct spell spell_begun(const struct fault *fault, const struct observation *began)
{
    const int64_t lasts_ns = fault->kind == FAULT_CRASH ? fault->restart_after_ns : fault->lasts.ns;
    const int64_t until_ns = fault->history ? NEVER : time_add(began->time_ns, lasts_ns);
    switch (fault->kind) {
    case FAULT_CRASH: return (struct spell){began->time_ns, until_ns, began->fault, STATE_CRASHED};
    case FAULT_PAUSE: return (struct spell){began->time_ns, until_ns, began->fault, STATE_PAUSED};
    case FAULT_LEAVE: return (struct spell){began->time_ns, NEVER, began->fault, STATE_FINISHED};
    case FAULT_SLOW: return (struct spell){began->time_ns, NEVER, began->fault, STATE_COMPUTING};
    default: return (struct spell){began->time_ns, until_ns, began->fault, STATE_CUT_OFF};
    }
}

static void note_message_fault(struct activities *activities, const struct observation *hit)
{
    const struct message_fault message = message_fault_of(&activities->description->cluster, hit);
    message_faults_note(&activities->message_faults, message);
    note_strike(activities, hit->fault, (struct strike){.message = message});
}

static void note_fault(struct activities *activities, const struct observation *began)
{
    const struct fault *fault = description_fault(activities->description, began->fault);
    if (!fault_acts_on_messages(fault) || fault_cuts_off(fault))
        note_strike(
            activities, began->fault,
            (struct strike){began->node, spell_begun(fault, began),
                            .is_in_vain = activity_is_down(&activities->nodes[began->node])});
    if (fault->kind == FAULT_LEAVE && activities_history(activities, began->node)->left_by == 0) {
        history_of(activities, began->node)->left_by = began->fault;
        history_of(activities, began->node)->left_ns = began->time_ns;
    }
    if (!fault_cuts_off(fault)) return;
    struct history *history = history_of(activities, began->node);
    const int64_t until_ns = time_add(began->time_ns, fault->lasts.ns);
    if (history->cut_off.fault == 0 || history->cut_off.until_ns < until_ns)
        history->cut_off = (struct spell){began->time_ns, until_ns, began->fault, STATE_CUT_OFF};
}

/* Those who waited for the shard now wait for its new primary. */
static void redirect_waits(struct activities *activities, uint32_t primary)
{
    const struct cluster *cluster = &activities->description->cluster;
    for (uint32_t node = 0; node < cluster_size(cluster); node++) {
        struct activity *activity = &activities->nodes[node];
        if (activity_is_waiting(activity) &&
            cluster_shard(cluster, activity->peer) == cluster_shard(cluster, primary))
            activity->peer = primary;
    }
}

OUT_OF_LINE static void observe_rare(struct activities *activities,
                                     const struct observation *observation)
{
    const uint32_t node = observation->node;
    switch (observation->kind) {
    case OBS_CRASHED: crash_node(activities, observation); break;
    case OBS_PAUSED: pause_node(activities, observation); break;
    case OBS_RESUMED: resume(activities, observation); break;
    case OBS_FINISHED:
        activities->nodes[node].has_finished = true;
        begin(activities, observation, DOING_FINISHED);
        break;
    case OBS_GAVE_UP: give_up(activities, observation); break;
    case OBS_AWAITING:
        begin(activities,
              &(struct observation){.time_ns = observation->time_ns,
                                    .until_ns = NEVER,
                                    .node = node,
                                    .peer = observation->peer},
              DOING_BLOCKED);
        break;
    case OBS_FAULT_BEGAN: note_fault(activities, observation); break;
    case OBS_FAULT_ENDED:
        if (activities_history(activities, node)->cut_off.fault == observation->fault)
            history_of(activities, node)->cut_off.fault = 0;
        break;
    case OBS_TOOK_OVER: redirect_waits(activities, node); break;
    case OBS_PARKED: note_parked(activities, observation); break;
    case OBS_CARRIED: note_transfer(activities, observation); break;
    case OBS_DROPPED:
    case OBS_DELAYED: note_message_fault(activities, observation); break;
    default: begin(activities, observation, DOING_NOTHING);
    }
}

void activities_observe(struct activities *activities, const struct observation *observation)
{
    if (observation->kind == OBS_WAITING) {
        await(activities, observation, DOING_REQUEST);
    } else if (observation->kind == OBS_WORKING) {
        activities->any_was_slowed |= observation->fault > 0;
        begin(activities, observation, DOING_WORK);
    } else if (observation->kind == OBS_STEP) {
        /* So that the span that ends here keeps the step it belongs to. */
        if (observation->node >= activities->description->cluster.servers)
            account(activities, observation->node, observation->time_ns);
        activities->nodes[observation->node].step = observation->step;
        activities->nodes[observation->node].has_finished = false;
    } else if (observation->kind == OBS_BLOCKED) {
        if (activities->nodes[observation->node].doing != DOING_BLOCKED)
            begin(activities, observation, DOING_BLOCKED);
    } else {
        observe_rare(activities, observation);
    }
}

void activities_close(struct activities *activities, int64_t end_ns)
{
    for (uint32_t node = 0; node < cluster_size(&activities->description->cluster); node++) {
        const int64_t since_ns = activities->nodes[node].since_ns;
        account(activities, node, end_ns);
        activities->nodes[node].since_ns = since_ns; /* It has not turned to anything else. */
    }
    activities->is_closed = true;
}
