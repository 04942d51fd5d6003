#include "sim/world/faults.h"
#include "src/base/duration.h"
#include "src/server/disk.h"

enum { OBSERVATION_BATCH = 256 };

void world_make_room_to_observe(struct world *world)
{
    if (world->hooks->drain) world->hooks->drain(world);
    VECTOR_RESERVE(world->observations, MAX(OBSERVATION_BATCH, world->observations.count + 1));
}

void world_discard(struct world *world, struct event *event)
{
    if (event_is_message(event)) parcel_release(event->message.parcel);
    if (event->type == EVENT_WORK && event->work.task) event->work.task->destroy(event->work.task);
    event_queue_recycle(&world->queue, event);
}

static void start(struct world *world, struct station *station)
{
    station->state = STATION_UP;
    station->is_carefree = !station->afflictions;
    station->sends_plainly = station->is_carefree && world->ranks == 1 && !station->link &&
                             !world->random_latency && !world->traces_messages;
    station->node = node_create((struct node){.host = &world->host,
                                              .job = &world->plan->job,
                                              .id = station->id,
                                              .incarnation = station->incarnation});
    STATION_OBSERVE(world, station, OBS_STARTED, .count = station->incarnation);
    station->node->type->start(station->node);
}

static void wake(struct station *station, const struct event *event)
{
    if (event->key.time_ns != station->wake_ns) return;
    station->wake_ns = station->later_wake_ns;
    station->later_wake_ns = NEVER;
    station->node->type->wake(station->node);
}

/* False if a pause has put the end off, and the event is back in the queue. */
static bool finish_work(struct world *world, struct station *station, struct event *event)
{
    if (event->work.incarnation != station->incarnation) return true;
    const int64_t frozen_ns = faults_frozen_ns(station);
    event->key.time_ns = time_add(event->key.time_ns, frozen_ns - event->work.frozen_ns);
    event->work.frozen_ns = frozen_ns;
    if (event->key.time_ns > world->now_ns) {
        world_schedule(world, event);
        return false;
    }
    struct task *task = event->work.task;
    if (task && !world->hooks->run_task) task->run(task);
    world->signs.active_ns = world->now_ns;
    station->node->type->work_done(station->node, event->work.token, task);
    return true;
}

static void hand_over(struct world *world, struct station *station, const struct message *message)
{
    if (world->traces_messages) network_trace(world, station, OBS_DELIVERED, message);
    world->signs.active_ns = world->now_ns;
    station->node->type->receive(station->node, message);
}

/* False if a fault has frozen the node first, and the event waits for it. */
static bool deliver(struct world *world, struct station *station, struct event *event)
{
    if (station->afflictions) {
        faults_before_message(world, station, &event->message);
        if (station->is_paused) {
            event->next = station->held;
            station->held = event;
            return false;
        }
        if (station->state != STATION_UP) return true;
    }
    hand_over(world, station, &event->message);
    return true;
}

void station_run(struct world *world, struct station *station, struct event *event)
{
    const bool is_start = event->type == EVENT_START;
    if (station->is_paused || (station->state == STATION_DUE && !is_start)) {
        event->next = station->held;
        station->held = event;
        return;
    }
    if (is_start ? !faults_may_start(world, station) : station->state != STATION_UP) {
        world_discard(world, event);
        return;
    }
    world->current = station;
    world->host.now_ns = world->now_ns;
    bool is_over = true;
    if (event->type == EVENT_DELIVERY)
        is_over = deliver(world, station, event);
    else if (event->type == EVENT_WORK)
        is_over = finish_work(world, station, event);
    else if (event->type == EVENT_WAKE)
        wake(station, event);
    else
        start(world, station);
    if (is_over) world_discard(world, event);
    if (station->afflictions) faults_after_event(world, station);
    if (is_start) station_release_held(world, station);
}

/* Wakes go last, so that a node hears what came in time before it acts on a deadline. */
void station_release_held(struct world *world, struct station *station)
{
    struct event *lists[2] = {NULL, NULL};
    while (station->held) {
        struct event *event = station->held;
        struct event **list = &lists[event->type == EVENT_WAKE];
        station->held = event->next;
        event->next = *list;
        *list = event;
    }
    for (size_t i = 0; i < COUNT_OF(lists); i++)
        while (lists[i]) {
            struct event *event = lists[i];
            lists[i] = event->next;
            station_run(world, station, event);
        }
}

static struct event *pop(struct world *world)
{
    struct event *event = event_queue_pop(&world->queue);
    world->signs.pending -= event->keeps_alive;
    return event;
}

OUT_OF_LINE static void run_any(struct world *world, struct station *station, struct event *event)
{
    if (event->type >= EVENT_FAULT_BEGIN && event->type <= EVENT_RESUME) {
        faults_run(world, station, event);
        event_queue_recycle(&world->queue, event);
    } else if (!event_is_message(event) || network_receive(world, station, event)) {
        station_run(world, station, event);
    }
}

void world_run_next(struct world *world, int64_t now_ns)
{
    struct event *event = pop(world);
    struct station *station = world_station(world, event->node);
    world->now_ns = now_ns;
    if (event->keeps_alive) world->signs.progress_ns = now_ns;
    if (event->type != EVENT_ARRIVAL || !station->is_carefree) {
        run_any(world, station, event);
        return;
    }
    world->current = station;
    world->host.now_ns = world->now_ns;
    hand_over(world, station, &event->message);
    parcel_release(event->message.parcel);
    event_queue_recycle(&world->queue, event);
}

__attribute__((flatten)) uint64_t world_run_before(struct world *world, int64_t end_ns)
{
    uint64_t count = 0;
    for (int64_t next_ns; (next_ns = world_next_time(world)) < end_ns; count++)
        world_run_next(world, next_ns);
    return count;
}

void world_skip_next(struct world *world)
{
    world_discard(world, pop(world));
}

void world_disclose(struct world *world, uint32_t node, int64_t now_ns)
{
    struct station *station = world_station(world, node);
    if (!station->node) return;
    world->now_ns = world->host.now_ns = now_ns;
    world->current = station;
    station->is_paused = false;
    station->node->type->disclose(station->node);
}

static bool any_bandwidth(const struct scenario *scenario)
{
    bool any = scenario->bandwidth > 0;
    for (size_t i = 0; i < scenario->overrides.count; i++)
        any |= scenario->overrides.items[i].bandwidth > 0;
    return any;
}

void world_begin(struct world *world)
{
    const struct scenario *scenario = world->plan->scenario;
    const struct cluster *cluster = &world->plan->job.cluster;
    const uint32_t nodes = cluster_size(cluster);
    const bool has_bandwidth = any_bandwidth(scenario);
    host_install(&world->host);
    world->lookahead_ns = world->plan->lookahead_ns;
    if (scenario->latency.kind != DISTRIBUTION_CONSTANT) world->random_latency = &scenario->latency;
    world->server_arrivals = NEW_ARRAY(int64_t *, 2 * (size_t)cluster->servers);
    world->station_count = (nodes + world->ranks - 1 - world->rank) / world->ranks;
    world->stations = NEW_ARRAY(struct station, world->station_count);
    for (uint32_t i = 0; i < world->station_count; i++) {
        struct station *station = &world->stations[i];
        station->id = i * world->ranks + world->rank;
        station->role_and_index = role_and_index(cluster, station->id);
        const struct node_setup setup = plan_node_setup(world->plan, station->id);
        station->state = STATION_DUE;
        station->wake_ns = station->later_wake_ns = NEVER;
        station->work = setup.work;
        if (has_bandwidth) station->link = link_create(setup.bandwidth);
        if (world->has_faults) faults_attach(world, station, setup.start_ns);
        if (setup.start_ns == NEVER) continue;
        struct event *event =
            station_event(world, station, CLASS_WORK, EVENT_START, setup.start_ns);
        event->keeps_alive = true;
        world_schedule(world, event);
    }
}

void world_free(struct world *world)
{
    while (world->queue.earliest) world_skip_next(world);
    for (uint32_t i = 0; i < world->station_count; i++) {
        struct station *station = &world->stations[i];
        station_shut_down(world, station);
        faults_detach(station);
        if (station->disk) disk_truncate(station->disk, 0);
        free(station->disk);
        free(station->link);
    }
    for (size_t i = 0; i < world->observations.count; i++)
        if (world->observations.items[i].kind == OBS_SNAPSHOT)
            parcel_release(world->observations.items[i].parcel);
    free(world->observations.items);
    free(world->stations);
    for (size_t i = 0; i < 2 * (size_t)world->plan->job.cluster.servers; i++)
        free(world->server_arrivals[i]);
    free(world->server_arrivals);
    id_map_free(&world->last_arrivals);
    event_queue_free(&world->queue);
}

void station_shut_down(struct world *world, struct station *station)
{
    world->current = station;
    station->state = STATION_DYING;
    station->is_carefree = station->sends_plainly = false;
    if (station->node) station->node->type->destroy(station->node);
    station->node = NULL;
    station->state = STATION_DOWN;
    station->is_paused = false;
    station->wake_ns = station->later_wake_ns = NEVER;
    while (station->held) {
        struct event *event = station->held;
        station->held = event->next;
        world_discard(world, event);
    }
}
