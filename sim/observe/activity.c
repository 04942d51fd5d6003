#include "sim/observe/activity.h"

#include "src/base/duration.h"

struct activities activities_make(const struct description *description, struct listener *listeners)
{
    const uint32_t nodes = cluster_size(&description->cluster);
    while (listeners && !listeners->span) listeners = listeners->next;
    struct activities activities = {.description = description,
                                    .listeners = listeners,
                                    .nodes = NEW_ARRAY(struct activity, nodes)};
    for (uint32_t node = 0; node < nodes; node++)
        activities.nodes[node].time_category = CATEGORY_ABSENT;
    return activities;
}

void activities_free(struct activities *activities)
{
    free(activities->nodes);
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
    activity->peer = observation->peer;
    activity->fault = observation->fault;
    activity->request = observation->request;
}

/* A wait that only moves on to the next server is still the same wait. */
static void await(struct activities *activities, const struct observation *observation,
                  enum doing doing)
{
    struct activity *activity = &activities->nodes[observation->node];
    const bool is_same = activity->doing == doing && activity->request == observation->request &&
                         activity->peer < observation->peer;
    if (is_same)
        activity->peer = observation->peer;
    else
        begin(activities, observation, doing);
}

static void resume(struct activities *activities, const struct observation *observation)
{
    const struct activity *before = &history_of(activities, observation->node)->before_pause;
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

static void pause_node(struct activities *activities, const struct observation *observation)
{
    struct activity *activity = &activities->nodes[observation->node];
    if (activity->doing == DOING_PAUSED) {
        activity->until_ns = observation->until_ns;
        activity->fault = observation->fault;
        return;
    }
    history_of(activities, observation->node)->before_pause = *activity;
    begin(activities, observation, DOING_PAUSED);
}

static void give_up(struct activities *activities, const struct observation *observation)
{
    struct activity *activity = &activities->nodes[observation->node];
    /* A request in the background is not what the node was last seen to wait for. */
    const bool was_awaited =
        activity->doing == DOING_REQUEST && activity->request == observation->request;
    const int64_t began_ns = was_awaited ? activity->since_ns : 0;
    begin(activities, observation, DOING_GAVE_UP);
    activity->asked_ns = began_ns;
}

static void note_transfer(struct activities *activities, const struct observation *carried)
{
    struct history *history = history_of(activities, carried->node);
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

OUT_OF_LINE static void observe_rare(struct activities *activities,
                                     const struct observation *observation)
{
    const uint32_t node = observation->node;
    switch (observation->kind) {
    case OBS_CRASHED:
        history_of(activities, node)->crashed_by = observation->fault;
        history_of(activities, node)->crashed_step = activities->nodes[node].step;
        history_of(activities, node)->crashed_ns = observation->time_ns;
        begin(activities, observation, DOING_CRASHED);
        break;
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
    case OBS_FAULT_BEGAN:
        if (description_fault(activities->description, observation->fault)->kind == FAULT_LEAVE)
            history_of(activities, node)->left_by = observation->fault;
        break;
    case OBS_PARKED: note_parked(activities, observation); break;
    case OBS_CARRIED: note_transfer(activities, observation); break;
    case OBS_DROPPED:
    case OBS_DELAYED:
        message_faults_note(&activities->message_faults,
                            message_fault_of(&activities->description->cluster, observation));
        break;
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
